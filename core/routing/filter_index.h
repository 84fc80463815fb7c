#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace weir::routing {

/// A tree of filters by level, so that the cost of a match follows the topic's depth.
class FilterIndex {
 public:
  /// The caller's number for whatever a filter is bound to.
  using Target = std::size_t;

  /// `filter` has passed `check_filter`.
  void add(std::string_view filter, Target target);
  /// Sorted, and each once however many of its filters match.
  [[nodiscard]] std::vector<Target> match(std::string_view topic) const;

 private:
  struct Level {
    std::map<std::string, std::unique_ptr<Level>, std::less<>> children;
    std::vector<Target> targets;

    [[nodiscard]] const Level* child(std::string_view name) const;
  };

  static void collect(const Level& level, std::string_view topic, std::size_t from,
                      std::vector<Target>& found);

  Level root_;
};

}  // namespace weir::routing
