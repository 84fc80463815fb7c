#pragma once

// What the simulator's users and intruders have in common: a host, a task on it that may wait for
// callbacks, and a record of each attempt.

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/machines/catalog/catalog.h"
#include "core/wire/handshake.h"
#include "sim/run/stage.h"
#include "weir/process.h"

namespace weir::sim {

/// The namespace of `kGuardedStream`.
inline constexpr const char* kGuardedNamespace = "guarded";
/// Each edition gives the guest a right in the namespace of this name and its number, by which the
/// simulator sees how far the edition has spread.
inline constexpr std::string_view kEditionPrefix = "edition-";

/// The task of a process of its own, which is killed when the task ends.
class Errand {
 public:
  /// `boots` counts the boots of all nodes.
  static void start(Stage& stage, Host& host, std::shared_ptr<const std::uint64_t> boots,
                    std::function<void(Errand&)> body);

  /// Calls `begin` on the loop with a completion, and waits for that.
  template <class T>
  Result<T> await(std::function<void(Completion<T>)> begin) {
    return weir::await<T>(process.environment(), std::move(begin));
  }

  /// Dials a node, and makes the request, if there is one. Succeeds if the dialler is welcomed, and
  /// the answer is no error.
  Result<void> visit(NodeId node, std::function<std::unique_ptr<wire::Handshake>()> handshake,
                     std::optional<wire::RequestBody> request);

  /// Records what `perform` comes to. An error is a refusal if its code is `denied` or `aborted`.
  /// With a `target`, no other node is asked.
  void attempt(AccessAttempt::Kind kind, std::string subject,
               const std::function<Result<void>()>& perform, const Server* target = nullptr);
  /// Waits for a while. False once there have been enough attempts.
  bool pause(Duration longest);
  /// A node that is serving, if there is one.
  Server* pick_server();

  Stage& stage;
  Process& process;
  Rng rng;
  std::shared_ptr<const std::uint64_t> boots;
};

/// The node's catalog, if it is serving and has one.
const catalog::Catalog* catalog_of(const Server& server);
[[nodiscard]] ClientOptions guarded_options(const Stage& stage);

}  // namespace weir::sim
