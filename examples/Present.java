// A matcher that owns its camera posts raw frames to a presentation. Needs Java 17 and Gson:
//   java -cp gson.jar Present.java URL TOKEN_FILE DOOR WIDTH HEIGHT FRAME.raw...
// Prints the file that may be matched, and exits with 0, only if the presentation is live.

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.UUID;

public class Present {
    static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    public static void main(String[] args) throws Exception {
        if (args.length < 6) {
            System.err.println("usage: Present URL TOKEN_FILE DOOR WIDTH HEIGHT FRAME.raw...");
            System.exit(2);
        }
        try {
            System.exit(present(args) ? 0 : 1);
        } catch (IOException error) {
            System.err.println(error);
            System.exit(2);
        }
    }

    static boolean present(String[] args) throws Exception {
        String root = args[0] + "/v1/presentations";
        String token = Files.readString(Path.of(args[1])).strip();
        String door = args[2], ref = UUID.randomUUID().toString();
        String query = "?door=" + URLEncoder.encode(door, StandardCharsets.UTF_8) + "&ref=" + ref;
        String id = send("POST", root + query, token, new byte[0]).get("id").getAsString();
        String frames = root + "/" + id + "/frames?width=" + args[3] + "&height=" + args[4];

        var filesByDigest = new HashMap<String, String>();
        for (int i = 5; i < args.length; i++) {
            byte[] pixels = Files.readAllBytes(Path.of(args[i]));
            byte[] digest = MessageDigest.getInstance("SHA-256").digest(pixels);
            filesByDigest.put(HexFormat.of().formatHex(digest), args[i]);
            JsonObject answer = send("POST", frames, token, pixels);
            if (answer.get("presentation").isJsonNull()) {
                System.err.println(answer.get("hint").getAsString());
                continue;
            }
            JsonObject verdict = answer.getAsJsonObject("presentation");
            if (!isLive(verdict, door, ref)) return false;
            JsonObject best = verdict.getAsJsonArray("judged").get(0).getAsJsonObject();
            String file = filesByDigest.get(best.get("sha256").getAsString());
            if (file != null) System.out.println(file);
            return file != null;
        }
        send("DELETE", root + "/" + id, token, new byte[0]);
        return false;
    }

    static boolean isLive(JsonObject verdict, String door, String ref) {
        return verdict.get("verdict").getAsString().equals("live")
                && verdict.get("camera").getAsString().equals(door)
                && verdict.get("ref").getAsString().equals(ref)
                && System.currentTimeMillis() / 1e3 < verdict.get("expires_at").getAsDouble();
    }

    static JsonObject send(String method, String url, String token, byte[] body) throws Exception {
        HttpRequest request = HttpRequest.newBuilder(URI.create(url))
                .header("Authorization", "Bearer " + token)
                .timeout(Duration.ofSeconds(15))
                .method(method, HttpRequest.BodyPublishers.ofByteArray(body))
                .build();
        var response = HTTP.send(request, HttpResponse.BodyHandlers.ofString());
        if (response.statusCode() / 100 != 2) throw new IOException(response.body());
        return JsonParser.parseString(response.body()).getAsJsonObject();
    }
}
