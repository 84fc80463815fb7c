#pragma once

/// \file
/// `Program`, the byte-level interface of a state's code. weir/reducer.h makes one from a plain
/// struct, which is the usual way.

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

/// The new state and the result of a command that a program has accepted.
template <class State, class Output>
struct Applied {
  /// Absent deletes the state, so that the next command starts from the initial one.
  std::optional<State> state;
  /// What the client gets in its receipt.
  Output result;
};

/// A deterministic reducer, compiled into the server. A program holds no data: a state is a run of
/// bytes, which the partition stores and passes in.
///
/// No method may use I/O, a clock, a thread or mutable static state. An error or an exception
/// changes nothing, and the client gets its message as the reason.
///
/// The methods from `succeeds` on serve upgrades. Their defaults suit a version that encodes
/// everything as the previous version did.
class Program : public Interface {
 public:
  /// A stored state. Absent until a command has stored one, and after a command has deleted it.
  using StateBytes = std::optional<std::string_view>;
  /// An encoded new state and result.
  using Transition = Applied<std::string, std::string>;

  /// The program's name, version, scope and schema.
  [[nodiscard]] virtual Fingerprint fingerprint() const = 0;
  /// A command's key, which chooses the partition and, with `Scope::key`, the state. Must not
  /// throw.
  [[nodiscard]] virtual Result<std::string> command_key(std::string_view command) const = 0;
  /// A query's key, which is used as a command's is. Must not throw.
  [[nodiscard]] virtual Result<std::string> query_key(std::string_view query) const = 0;

  /// Applies a command to a state. An error rejects the command.
  [[nodiscard]] virtual Result<Transition> apply(StateBytes state,
                                                 std::string_view command) const = 0;
  /// Answers a query from a state. An error rejects the query.
  [[nodiscard]] virtual Result<std::string> query(StateBytes state,
                                                  std::string_view query) const = 0;

  /// Whether this version can take over from `earlier`. The scope can never change.
  [[nodiscard]] virtual bool succeeds(const Fingerprint& earlier) const {
    const Fingerprint own = fingerprint();
    return earlier.name == own.name && earlier.scope == own.scope && earlier.schema == own.schema;
  }
  /// Converts a state of the previous version to this version's encoding.
  [[nodiscard]] virtual Result<std::string> migrate(std::string_view state) const {
    return std::string(state);
  }
  /// Converts a state that an earlier upgrade failed to migrate, and so left at `version`.
  [[nodiscard]] virtual Result<std::string> rescue(std::uint32_t version,
                                                   std::string_view /*state*/) const {
    return fail(ErrorCode::incompatible, "no rescue from version " + std::to_string(version));
  }
  /// Converts a command from a client of the previous version. The command must keep its key.
  [[nodiscard]] virtual Result<std::string> upgrade_command(std::string_view command) const {
    return std::string(command);
  }
  /// Converts a query from a client of the previous version. The query must keep its key.
  [[nodiscard]] virtual Result<std::string> upgrade_query(std::string_view query) const {
    return std::string(query);
  }
  /// Converts a command's result for a client of the previous version.
  [[nodiscard]] virtual Result<std::string> downgrade_result(std::string_view result) const {
    return std::string(result);
  }
  /// Converts a query's answer for a client of the previous version.
  [[nodiscard]] virtual Result<std::string> downgrade_answer(std::string_view answer) const {
    return std::string(answer);
  }
};

/// The programs that a server can run. The list may hold several versions of one program.
using Programs = std::vector<std::shared_ptr<const Program>>;

}  // namespace weir
