/* Ask the daemon about one image: check SOCKET IMAGE
 * Exits with 0 only if it is live. Build with: cc -o check check.c */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static int fail(const char *what) {
    perror(what);
    return 2;
}

int main(int argc, char **argv) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (argc != 3 || strlen(argv[1]) >= sizeof address.sun_path) {
        fputs("usage: check SOCKET IMAGE\n", stderr);
        return 2;
    }
    strcpy(address.sun_path, argv[1]);
    signal(SIGPIPE, SIG_IGN);
    alarm(2); /* A late answer must open nothing: the signal ends this program. */

    struct stat image;
    int file = open(argv[2], O_RDONLY);
    if (file < 0 || fstat(file, &image) < 0) return fail(argv[2]);
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(server, (struct sockaddr *)&address, sizeof address) < 0) return fail(argv[1]);

    /* With HTTP/1.0, the answer ends where the connection does. */
    dprintf(server, "POST /v1/check HTTP/1.0\r\nContent-Length: %lld\r\n\r\n",
            (long long)image.st_size);
    for (off_t sent = 0; sent < image.st_size;)
        if (sendfile(server, file, &sent, image.st_size - sent) <= 0) break;

    char answer[4096] = {0};
    size_t size = 0;
    for (ssize_t got; (got = read(server, answer + size, sizeof answer - 1 - size)) > 0;)
        size += got;
    const char *body = strstr(answer, "\r\n\r\n");
    if (!body) {
        fputs("check: the daemon gave no answer\n", stderr);
        return 2;
    }
    puts(body + 4);
    if (strncmp(answer + strlen("HTTP/1.x "), "200 ", 4) != 0) return 2;
    /* A quote inside a JSON string is escaped, so only the field itself can match. */
    return strstr(body, "\"verdict\": \"live\"") ? 0 : 1;
}
