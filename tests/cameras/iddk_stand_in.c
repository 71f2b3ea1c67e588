/* A stand-in for IriTech's IDDK 2000 library. Build with -DINFO_B and -DIMAGE_B for layout B.

   Each capture takes one letter from the file that IDDK_SCRIPT names:
   1 one eye       2 two eyes       L right eye unqualified   N left eye's data is NULL
   F left is fake  A abort          U link error              H hang     C crash
   E the liveness check fails to run
   Calls are appended to IDDK_LOG. On a UART, the pixels are read from the port. */
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define W 64
#define H 48
#define HANDLE ((void *)0x7123456789abcdefULL)
#define NEED(condition) if (!(condition)) return 15

typedef unsigned char u8;
typedef struct { int link; u8 log; unsigned baud; int flow; u8 reset; } Config;
typedef struct {
    u8 kind, format; int width, height; u8 *data; int length;
#ifdef IMAGE_B
    int liveness, side; bool flip;
#endif
} Image;
typedef struct {
#ifdef INFO_B
    int product;
#endif
    char name[64]; u8 binocular; char serial[17]; unsigned rest[4];
} Info;

static Config config;
static u8 pixels[2][W * H];
static Image images[3];
static int uart = -1, step, camera, capturing;

static void note(const char *call, long value) {
    FILE *log = fopen(getenv("IDDK_LOG"), "a");
    fprintf(log, "%s %ld\n", call, value);
    fclose(log);
}

static long now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* The place in the script is counted from the log, so that it outlasts this process. */
static int next_step(long *number) {
    FILE *log = fopen(getenv("IDDK_LOG"), "r"), *script = fopen(getenv("IDDK_SCRIPT"), "r");
    char line[64];
    for (*number = 0; fgets(line, sizeof line, log);) *number += !strncmp(line, "step", 4);
    fseek(script, *number, SEEK_SET);
    int letter = fgetc(script);
    fclose(log), fclose(script);
    if (letter != EOF) note("step", letter);
    return letter == EOF ? 0 : letter;
}

#ifdef IMAGE_B
int Iddk_GetDeviceInfoEx(void) { return 0; }
#endif
int Iddk_GetSdkConfig(Config *out) { *out = config; return 0; }
int Iddk_SetSdkConfig(Config *in) { config = *in; note("baud", in->baud); return 0; }

int Iddk_ScanDevices(const char ***names, int *count) {
    static const char *found[] = {"IriShield"};
    puts("the library chatters on stdout"), fflush(stdout);
    *names = found, *count = 1;
    return access(getenv("IDDK_SCRIPT"), F_OK) ? 2 : 0;
}

int Iddk_OpenDevice(const char *name, void **handle) {
    if (config.link == 2 && (uart = open(name, O_RDWR | O_NOCTTY)) < 0) return 3;
    NEED(config.link == 2 || (config.link == 1 && !strcmp(name, "IriShield")));
    *handle = HANDLE;
    note("pid", getpid()), note("opened", now_ms());
    return 0;
}

int Iddk_GetDeviceInfo(void *handle, Info *info) {
    NEED(handle == HANDLE);
#ifdef INFO_B
    info->product = 0xF005;
#endif
    strcpy(info->name, "IriShield"), info->binocular = 1;
    return 0;
}

int Iddk_InitCamera(void *handle, int *width, int *height) {
    *width = W, *height = H, camera = 1;
    return 0;
}

int Iddk_StartCapture(void *handle, int mode, int seconds, int quality, int operation, int eye,
                      u8 leds, void *callback, void *parameter) {
    NEED(handle == HANDLE && camera && !capturing && mode == 1 && seconds == 3 && !callback);
    capturing = 1, step = 0;
    return 0;
}

int Iddk_GetCaptureStatus(void *handle, int *status) {
    long number;
    NEED(capturing);
    if ((step = next_step(&number))) {
        memset(pixels[0], 100 + number, W * H), memset(pixels[1], 150 + number, W * H);
    }
    if (step == 'H') for (;;) pause();
    if (step == 'C') abort();
    *status = step == 'A' ? 5 : step ? 3 : 1;
    return step == 'U' ? 8 : 0;
}

int Iddk_GetStreamImage(void *handle, Image **out, int *count, int *status) {
    return getenv("IDDK_NO_STREAM") ? 0x1009 : 0x3005;
}

int Iddk_GetResultQuality(void *handle, void **out, int *count) { return step == 'L' ? 0x3007 : 0; }

int Iddk_GetResultImage(void *handle, int kind, int format, u8 quality, Image **out, int *count
#ifdef IMAGE_B
                        , int options
#endif
) {
    NEED(!capturing && kind == 1 && format == 2);
    for (int have = 0, got; uart >= 0 && have < W * H; have += got) {
        if ((got = read(uart, pixels[0] + have, W * H - have)) < 0) return 8;
        if (!got && !isatty(uart)) return 8;
        if (!got) usleep(2000);
    }
    for (int eye = 0; eye < 2; eye++) {
        images[eye] = (Image){1, 2, W, H, eye && step == 'N' ? NULL : pixels[eye], W * H};
#ifdef IMAGE_B
        images[eye].liveness = options & 1 && !(eye && step == 'F') && step != 'E';
#endif
    }
    *out = images, *count = step == '1' ? 1 : 2;
    return step == 'E' ? 0x7001 : step == 'L' ? 0x3007 : 0;
}

int Iddk_ClearCapture(void *handle, int eye) {
    memset(pixels, 0, sizeof pixels), note("clear", eye);
    return 0;
}

int Iddk_StopCapture(void *handle) { capturing = 0; return 0; }

/* A reboot takes IDDK_REBOOT_MS in this call, and leaves the time at which it returned. */
int Iddk_Recovery(void *handle, int code) {
    if (code >= 3 && getenv("IDDK_REBOOT_MS")) usleep(1000 * atoi(getenv("IDDK_REBOOT_MS")));
    note("recovery", code), note("recovered", now_ms());
    return 0;
}

int Iddk_DeinitCamera(void *handle) { camera = 0; return 0; }
int Iddk_CloseDevice(void *handle) { note("close", 0); return 0; }
