#include "core/frontends/http/upgrade.h"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>

namespace weir::http {
namespace {

/// 16 bytes in Base64.
constexpr std::size_t kKeyLetters = 24;

std::string accept_value(std::string_view key) {
  const std::string salted = std::string(key) + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(salted.data()), salted.size(), digest.data());
  std::array<unsigned char, 2 * digest.size()> letters{};
  const int size = EVP_EncodeBlock(letters.data(), digest.data(), SHA_DIGEST_LENGTH);
  return {letters.begin(), letters.begin() + size};
}

}  // namespace

tl::expected<std::string, Refusal> accept_upgrade(const Request& request,
                                                  const std::vector<std::string>& subprotocols) {
  const auto refuse = [](unsigned status, std::string why) {
    return tl::unexpected(Refusal{status, std::move(why)});
  };
  const auto lists = [&request](std::string_view name, std::string_view wanted) {
    return std::ranges::any_of(request.tokens(name), [wanted](const std::string& token) {
      return lower_case(token) == wanted;
    });
  };
  if (!lists("upgrade", "websocket") || !lists("connection", "upgrade")) {
    return refuse(426, "this port speaks only WebSocket, and the request asks for no upgrade");
  }
  if (request.method != "GET" || request.version < 11 || !request.field("host")) {
    return refuse(400, "an upgrade to WebSocket is a GET of HTTP/1.1 with a Host");
  }
  if (request.field("sec-websocket-version") != "13") {
    return refuse(426, "only version 13 of WebSocket is spoken");
  }
  const std::string_view key = request.field("sec-websocket-key").value_or("");
  if (key.size() != kKeyLetters) return refuse(400, "Sec-WebSocket-Key must be 16 bytes in Base64");
  const std::vector<std::string> offered = request.tokens("sec-websocket-protocol");
  const auto chosen = std::ranges::find_first_of(subprotocols, offered);
  if (chosen == subprotocols.end()) {
    return refuse(
        400, fmt::format("Sec-WebSocket-Protocol must offer {}", fmt::join(subprotocols, " or ")));
  }
  return fmt::format(
      "{}Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: {}\r\n"
      "Sec-WebSocket-Protocol: {}\r\n\r\n",
      status_line(101), accept_value(key), *chosen);
}

std::string refuse_upgrade(const Refusal& refusal) {
  return fmt::format(
      "{}{}Connection: close\r\nContent-Type: text/plain; charset=utf-8\r\n"
      "Content-Length: {}\r\n\r\n{}\n",
      status_line(refusal.status),
      refusal.status == 426 ? "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n" : "",
      refusal.why.size() + 1, refusal.why);
}

std::string host_of(std::string_view value) {
  constexpr std::string_view kAfterScheme = "://";
  if (const std::size_t at = value.find(kAfterScheme); at != std::string_view::npos) {
    value.remove_prefix(at + kAfterScheme.size());
  }
  return lower_case(value.ends_with(']') ? value : value.substr(0, value.rfind(':')));
}

bool names_loopback(std::string_view host) {
  // 127.0.0.1.example is a name that anyone can have.
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") &&
          host.find_first_not_of("0123456789.") == std::string_view::npos);
}

}  // namespace weir::http
