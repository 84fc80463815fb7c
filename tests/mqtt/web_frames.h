#pragma once

// A client's side of WebSocket. It shares no code with the server's.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace weir::test::web {

// A frame's first byte is an opcode, plus `kFinal` unless more fragments follow.
inline constexpr unsigned kContinuation = 0x0;
inline constexpr unsigned kText = 0x1;
inline constexpr unsigned kBinary = 0x2;
inline constexpr unsigned kClose = 0x8;
inline constexpr unsigned kPing = 0x9;
inline constexpr unsigned kPong = 0xa;
inline constexpr unsigned kFinal = 0x80;

/// With the key of the example in RFC 6455. `fields` are whole lines.
inline std::string upgrade(const std::string& fields = "", const std::string& protocols = "mqtt") {
  return "GET /any/path?x=1 HTTP/1.1\r\nHost: broker.example:8083\r\nUpgrade: WebSocket\r\n"
         "Connection: keep-alive, Upgrade\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
         "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Protocol: " +
         protocols + "\r\n" + fields + "\r\n";
}

/// A masked frame. It may claim `missing` more bytes than it has.
inline std::string frame(unsigned first, std::string_view payload, std::size_t missing = 0) {
  constexpr std::string_view kMask = "\x37\xfa\x21\x3d";
  const std::size_t size = payload.size() + missing;
  const std::size_t short_size = size < 126 ? size : size < 65536 ? 126 : 127;
  std::string bytes{static_cast<char>(first), static_cast<char>(0x80 | short_size)};
  for (int shift = size < 126 ? -8 : size < 65536 ? 8 : 56; shift >= 0; shift -= 8) {
    bytes += static_cast<char>(size >> shift);
  }
  bytes += kMask;
  for (std::size_t at = 0; at < payload.size(); ++at) {
    bytes += static_cast<char>(payload[at] ^ kMask[at % 4]);
  }
  return bytes;
}

inline std::string binary(std::string_view payload) { return frame(kFinal | kBinary, payload); }

struct Frame {
  unsigned first = 0;
  std::string payload;
};

/// Removes a server's frame from the front of `input`, if it is whole.
inline std::optional<Frame> take_frame(std::string_view& input) {
  const auto byte = [&input](std::size_t at) { return static_cast<unsigned char>(input[at]); };
  if (input.size() < 2) return std::nullopt;
  const std::size_t header = byte(1) == 126 ? 4 : byte(1) == 127 ? 10 : 2;
  if (input.size() < header) return std::nullopt;
  std::size_t size = header == 2 ? byte(1) : 0;
  for (std::size_t at = 2; at < header; ++at) size = (size << 8U) | byte(at);
  if (input.size() - header < size) return std::nullopt;
  Frame taken{byte(0), std::string(input.substr(header, size))};
  input.remove_prefix(header + size);
  return taken;
}

}  // namespace weir::test::web
