#pragma once

// What the workloads ask of a state. Each key is a register that holds the token of its last write.

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "weir/types.h"

namespace weir::sim {

/// Tells a command's data from all other data in the run. A register begins with zero.
using Token = Number<struct TokenTag>;

enum class Verb : std::uint8_t {
  write,            ///< Its result is what the register held.
  compare_and_set,  ///< The same if that was `expected`, and else a rejection with it as the
                    ///< reason.
  raise,            ///< Writes, and then throws.
};

struct RegisterName {
  std::string state;
  std::string key;

  friend auto operator<=>(const RegisterName&, const RegisterName&) = default;
};

/// The keys of the registers that handlers write begin with this.
inline constexpr std::string_view kHandlersKeys = "handled-";

struct Instruction {
  RegisterName target;
  Verb verb = Verb::write;
  Token token;
  Token expected{};
  std::optional<std::string> id{};
  /// The version of the program that the client was built for. Zero if it does not say.
  std::uint32_t version = 1;
  /// Whether the client works out the key, which keeps the command's place in the task's order.
  bool keyed = true;
};

/// The body of the command.
std::string spell(const Instruction& instruction);
/// The token in a result or a reason, if that is just a number.
std::optional<Token> parse_token(std::string_view text);

}  // namespace weir::sim
