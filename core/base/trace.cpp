#include "core/base/trace.h"

#include <fmt/format.h>

#include <array>
#include <type_traits>

namespace weir::trace {
namespace {

template <class Enum, class... Names>
std::string_view name_of(Enum value, Names... names) {
  return std::array{std::string_view(names)...}.at(static_cast<std::size_t>(value));
}

}  // namespace

std::string_view to_string(Level level) { return name_of(level, "info", "warning", "error"); }

std::string_view to_string(StorageStep step) {
  return name_of(step, "recovery", "log_sync", "log_roll", "file_replace", "replica_removal");
}

std::string_view to_string(Decision decision) {
  return name_of(decision, "begun", "committed", "aborted", "ended");
}

std::string_view to_string(ReplicaStep step) {
  return name_of(step, "created", "fetching_image", "installing_image", "checkpointing", "promoted",
                 "removed");
}

std::string describe(const Event& event) {
  return std::visit(
      [](const auto& specific) {
        std::string line(specific.kName);
        specific.fields([&line]<class Value>(std::string_view name, const Value& value) {
          if constexpr (std::is_enum_v<Value>) {
            line += fmt::format(" {}={}", name, to_string(value));
          } else if constexpr (std::is_same_v<Value, Digest>) {
            line += fmt::format(" {}={:016x}", name, value.value);
          } else {
            line += fmt::format(" {}={}", name, value);
          }
        });
        return line;
      },
      event);
}

}  // namespace weir::trace
