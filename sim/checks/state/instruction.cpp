#include "sim/checks/state/instruction.h"

#include <fmt/format.h>

#include <charconv>

namespace weir::sim {

std::string spell(const Instruction& instruction) {
  const std::string& key = instruction.target.key;
  const std::uint64_t token = instruction.token.value;
  if (instruction.verb == Verb::compare_and_set) {
    return fmt::format("compare-and-set {} {} {}", key, token, instruction.expected.value);
  }
  return fmt::format("{} {} {}", instruction.verb == Verb::write ? "write" : "raise", key, token);
}

std::optional<Token> parse_token(std::string_view text) {
  Token token;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, token.value);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(token) : std::nullopt;
}

}  // namespace weir::sim
