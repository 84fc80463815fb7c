#pragma once

#include <fmt/format.h>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <variant>
#include <vector>

#include "sim/checks/evidence.h"

namespace weir::sim {

/// A broken promise.
struct Failure {
  /// A check's name, or how the run died.
  std::string check;
  std::string message;
  /// The few operations or events that show it.
  std::vector<std::string> proof{};
  /// Where an application's own expectation stands in its source.
  std::string site{};
  /// The event in which the run ended, unless it came to its end and was judged then.
  std::uint64_t event = 0;
  /// The last warnings and errors that were logged before it.
  std::vector<std::string> logged{};
};

/// Of all the cases that a check is for, those in which it would have noticed a broken promise.
struct Portion {
  std::uint64_t judged = 0;
  std::uint64_t all = 0;

  void add(const Portion& more) {
    judged += more.judged;
    all += more.all;
  }
};

/// Counts the comparisons of one check, and ends it at the first that fails by throwing `Failure`.
class Judge {
 public:
  /// Null pointers are skipped.
  using Witness = std::variant<const Operation*, const Report*, const std::vector<std::string>*>;

  /// The sentence is formatted only if the promise is broken.
  template <class... Arguments>
  void expect(bool holds, std::initializer_list<Witness> proof,
              fmt::format_string<const Arguments&...> sentence, const Arguments&... arguments) {
    ++comparisons_;
    if (!holds) convict(fmt::format(sentence, arguments...), proof);
  }

  [[nodiscard]] std::uint64_t comparisons() const { return comparisons_; }

  Portion live_publishes;

 private:
  [[noreturn]] static void convict(std::string sentence, std::initializer_list<Witness> proof);

  std::uint64_t comparisons_ = 0;
};

}  // namespace weir::sim

template <class Name>
  requires std::same_as<Name, weir::sim::StreamName> ||
           std::same_as<Name, weir::sim::PartitionName> ||
           std::same_as<Name, weir::sim::RegisterName>
struct fmt::formatter<Name> : fmt::formatter<fmt::string_view> {
  auto format(const Name& name, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(describe(name), context);
  }
};
