// A matcher that owns its camera posts raw frames to a presentation. Needs .NET 10:
//   dotnet run Present.cs -- URL TOKEN_FILE DOOR WIDTH HEIGHT FRAME.raw...
// Prints the file that may be matched, and exits with 0, only if the presentation is live.
#:property PublishAot=false

using System.Security.Cryptography;
using System.Text.Json.Nodes;

if (args.Length < 6)
{
    Console.Error.WriteLine("usage: Present URL TOKEN_FILE DOOR WIDTH HEIGHT FRAME.raw...");
    return 2;
}
string root = $"{args[0]}/v1/presentations", door = args[2], reference = Guid.NewGuid().ToString();
using var http = new HttpClient(new SocketsHttpHandler { UseProxy = false });
http.Timeout = TimeSpan.FromSeconds(15);
try
{
    http.DefaultRequestHeaders.Authorization = new("Bearer", File.ReadAllText(args[1]).Trim());
    return await Present() ? 0 : 1;
}
catch (Exception error) when (error is IOException or HttpRequestException or TaskCanceledException)
{
    Console.Error.WriteLine(error.Message);
    return 2;
}

async Task<bool> Present()
{
    var query = $"?door={Uri.EscapeDataString(door)}&ref={reference}";
    var id = (await Send(HttpMethod.Post, root + query, []))["id"];
    var frames = $"{root}/{id}/frames?width={args[3]}&height={args[4]}";

    var filesByDigest = new Dictionary<string, string>();
    foreach (var file in args[5..])
    {
        var pixels = File.ReadAllBytes(file);
        filesByDigest[Convert.ToHexStringLower(SHA256.HashData(pixels))] = file;
        var answer = await Send(HttpMethod.Post, frames, pixels);
        if (answer["presentation"] is not JsonNode verdict)
        {
            Console.Error.WriteLine(answer["hint"]);
            continue;
        }
        if (!IsLive(verdict)) return false;
        var best = (string)verdict["judged"]![0]!["sha256"]!;
        if (!filesByDigest.TryGetValue(best, out var judged)) return false;
        Console.WriteLine(judged);
        return true;
    }
    await Send(HttpMethod.Delete, $"{root}/{id}", []);
    return false;
}

bool IsLive(JsonNode verdict) =>
    (string?)verdict["verdict"] == "live"
    && (string?)verdict["camera"] == door
    && (string?)verdict["ref"] == reference
    && DateTimeOffset.UtcNow.ToUnixTimeMilliseconds() / 1e3 < (double?)verdict["expires_at"];

async Task<JsonNode> Send(HttpMethod method, string url, byte[] body)
{
    using var request = new HttpRequestMessage(method, url) { Content = new ByteArrayContent(body) };
    using var response = await http.SendAsync(request);
    var text = await response.Content.ReadAsStringAsync();
    return response.IsSuccessStatusCode ? JsonNode.Parse(text)! : throw new IOException(text);
}
