#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "weir/result.h"

namespace re2 {
class RE2;
}  // namespace re2

namespace weir::routing {

/// A regular expression for the whole of a type's name, which matches in linear time. Copies share
/// the compiled form.
class TypeFilter {
 public:
  /// An empty expression lets everything pass.
  static Result<TypeFilter> compile(const std::string& expression);

  [[nodiscard]] bool passes(std::string_view type) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace weir::routing
