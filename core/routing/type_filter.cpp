#include "core/routing/type_filter.h"

#include <fmt/core.h>
#include <re2/re2.h>

namespace weir::routing {

Result<TypeFilter> TypeFilter::compile(const std::string& expression) {
  constexpr std::size_t kMaxExpressionBytes = 4096;
  constexpr std::int64_t kMaxCompiledBytes = std::int64_t{256} << 10U;
  TypeFilter filter;
  if (expression.empty()) return filter;
  if (expression.size() > kMaxExpressionBytes) {
    return fail(ErrorCode::too_large,
                fmt::format("the type filter is over the limit of {} bytes", kMaxExpressionBytes));
  }
  RE2::Options options(RE2::Quiet);
  options.set_max_mem(kMaxCompiledBytes);
  filter.compiled_ = std::make_shared<const RE2>(expression, options);
  if (filter.compiled_->ok()) return filter;
  return fail(ErrorCode::invalid_argument,
              fmt::format("the type filter '{}' is no regular expression: {}", expression,
                          filter.compiled_->error()));
}

bool TypeFilter::passes(std::string_view type) const {
  return !compiled_ || RE2::FullMatch({type.data(), type.size()}, *compiled_);
}

}  // namespace weir::routing
