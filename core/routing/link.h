#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/wire/dialer.h"

namespace weir::routing {

/// A client's requests to one node. It dials when there is something to send.
class Link {
 public:
  /// Called exactly once, and never from inside `call`. If the connection fails it gets an `Error`:
  /// `unknown_outcome` if the request may have left, else `unavailable`, or `denied` for a
  /// certificate.
  using Handler = std::function<void(wire::ResponseBody&)>;

  Link(Environment environment, std::string address,
       std::optional<wire::Login> login = std::nullopt);

  /// Whether a request waits for as long as a dial may take, or is taken back, as `unavailable`,
  /// once the node has been slow to greet. The dial goes on, so a distant node serves a later try.
  enum class Patience : std::uint8_t { full, brief };

  void call(wire::RequestBody&& request, Handler handler, Patience patience = Patience::full);
  /// How many of this link's connections have ended.
  [[nodiscard]] std::uint64_t losses() const { return losses_; }
  /// The node's welcome, while the connection is open.
  [[nodiscard]] Result<wire::Welcome> welcome() const;

 private:
  struct Call {
    std::unique_ptr<wire::RequestBody> unsent;
    Handler handler;
    Patience patience = Patience::full;
  };

  /// False if the request is refused instead.
  bool transmit(wire::RequestId id, const wire::RequestBody& request);
  void answer(wire::RequestId id, wire::ResponseBody& response);
  void on_closed(const Error& why);
  void take_back_impatient();
  void schedule_keep_alive();
  void keep_alive(bool overslept);

  Environment environment_;
  std::optional<wire::Login> login_;
  wire::Dialer dialer_;
  wire::Welcome welcome_;
  wire::RequestId last_id_;
  std::map<wire::RequestId, Call> calls_;
  std::uint64_t losses_ = 0;
  bool excused_ = false;
  Timer keep_alive_;
  Timer impatience_;
  Lifetime lifetime_;
};

}  // namespace weir::routing
