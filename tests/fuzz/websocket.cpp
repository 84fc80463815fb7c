#include "tests/fuzz/websocket.h"

#include <utility>

#include "core/base/assert.h"
#include "core/frontends/http/upgrade.h"
#include "core/frontends/http/websocket.h"
#include "sim/world/world.h"
#include "tests/mqtt/web_frames.h"

namespace weir::fuzz {
namespace {

namespace web = test::web;

/// A transport whose reads are exactly those that the caller makes through `reader`.
struct ScriptedTransport final : Socket {
  void start(Handler& handler) override { reader = &handler; }
  void write(Bytes /*bytes*/) override {}
  [[nodiscard]] std::size_t unsent() const override { return 0; }
  void pause_reading(bool now) override { paused = now; }
  [[nodiscard]] std::optional<std::string> peer_identity() const override { return std::nullopt; }

  Handler* reader = nullptr;
  bool paused = false;
};

struct WebReader final : Socket::Handler {
  void on_bytes(std::string_view bytes) override {
    WEIR_ASSERT(!bytes.empty() && !closed);
    received += bytes;
  }
  void on_drained() override {}
  void on_closed(Error /*why*/) override { WEIR_ASSERT(!std::exchange(closed, true)); }

  std::string received;
  bool closed = false;
};

std::pair<std::string, bool> read_in_pieces(std::string_view bytes, std::size_t piece) {
  const http::WebSocketPolicy policy{
      {"mqtt"},
      [](const http::Request& request, bool) -> std::optional<http::Refusal> {
        const std::string host = http::host_of(request.field("origin").value_or("localhost"));
        if (http::names_loopback(host)) return std::nullopt;
        return http::Refusal{403, host};
      },
      [](const std::string&) {}};
  sim::World world;
  auto owned = std::make_unique<ScriptedTransport>();
  const ScriptedTransport& transport = *owned;
  WebReader reader;
  const std::unique_ptr<Socket> socket =
      http::accept_websocket(world.add_host("n1").spawn().environment(), std::move(owned), policy);
  socket->start(reader);
  for (std::size_t at = 0; at < bytes.size() && !transport.paused; at += piece) {
    transport.reader->on_bytes(bytes.substr(at, piece));
  }
  world.run_for(2 * http::kUpgradeTime);
  return {reader.received, reader.closed};
}

}  // namespace

std::vector<std::string> websocket_seeds() {
  const std::string frames =
      web::frame(web::kBinary, "one") + web::frame(web::kFinal | web::kPing, "ping") +
      web::frame(web::kFinal | web::kContinuation, "two") + web::binary(std::string(200, 'x'));
  return {'\1' + frames + web::frame(web::kFinal | web::kClose, "\x03\xe8"),
          '\7' + frames + web::frame(web::kFinal | web::kBinary, "start", 100'000),
          '\2' + web::upgrade("Origin: http://127.0.0.1:80\r\n") + frames};
}

void try_websocket(std::string_view input) {
  if (input.empty()) return;
  const auto mode = static_cast<unsigned char>(input.front());
  const std::string bytes = ((mode & 1U) != 0 ? web::upgrade() : "") + std::string(input.substr(1));
  WEIR_ASSERT(read_in_pieces(bytes, bytes.size()) == read_in_pieces(bytes, 1U + (mode / 2U)));
}

}  // namespace weir::fuzz
