#pragma once

// A program, at the level of bytes. weir/reducer.h makes one from a plain struct.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weir/io.h"
#include "weir/result.h"
#include "weir/state.h"

namespace weir {

/// What an accepted command leads to.
template <class State, class Output>
struct Applied {
  /// Absent deletes the state: the next command finds none, as the first did.
  std::optional<State> state;
  Output result;
};

/// A deterministic reducer, compiled into the server. It keeps nothing: a state is a run of bytes,
/// which the partition stores, saves, loads and digests.
///
/// No method may use I/O, a clock, a thread or mutable static state. An error or an exception
/// changes nothing, and its message is the reason that the client gets.
class Program : public Interface {
 public:
  /// Absent until a command has stored one, and after one has deleted it.
  using StateBytes = std::optional<std::string_view>;
  using Transition = Applied<std::string, std::string>;

  [[nodiscard]] virtual Fingerprint fingerprint() const = 0;
  /// The key chooses the partition and, with `Scope::key`, the state. Neither throws.
  [[nodiscard]] virtual Result<std::string> command_key(std::string_view command) const = 0;
  [[nodiscard]] virtual Result<std::string> query_key(std::string_view query) const = 0;

  [[nodiscard]] virtual Result<Transition> apply(StateBytes state,
                                                 std::string_view command) const = 0;
  [[nodiscard]] virtual Result<std::string> query(StateBytes state,
                                                  std::string_view query) const = 0;

  // The rest is for upgrades. The defaults suit a version that encodes everything as before.

  /// Whether this version can take over from `earlier`. The scope can never change.
  [[nodiscard]] virtual bool succeeds(const Fingerprint& earlier) const {
    const Fingerprint own = fingerprint();
    return earlier.name == own.name && earlier.scope == own.scope && earlier.schema == own.schema;
  }
  /// A state of the version that this one succeeds, in this version's encoding.
  [[nodiscard]] virtual Result<std::string> migrate(std::string_view state) const {
    return std::string(state);
  }
  /// The same for a state that an earlier upgrade failed to migrate, and so left at `version`.
  [[nodiscard]] virtual Result<std::string> rescue(std::uint32_t version,
                                                   std::string_view /*state*/) const {
    return fail(ErrorCode::incompatible, "no rescue from version " + std::to_string(version));
  }
  /// These four serve the previous version's clients. A request must keep its key.
  [[nodiscard]] virtual Result<std::string> upgrade_command(std::string_view command) const {
    return std::string(command);
  }
  [[nodiscard]] virtual Result<std::string> upgrade_query(std::string_view query) const {
    return std::string(query);
  }
  [[nodiscard]] virtual Result<std::string> downgrade_result(std::string_view result) const {
    return std::string(result);
  }
  [[nodiscard]] virtual Result<std::string> downgrade_answer(std::string_view answer) const {
    return std::string(answer);
  }
};

/// What a server can run. It may hold several versions of one program.
using Programs = std::vector<std::shared_ptr<const Program>>;

}  // namespace weir
