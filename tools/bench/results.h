#pragma once

#include <algorithm>
#include <stdexcept>
#include <utility>
#include <vector>

#include "weir/result.h"

namespace weir::bench {

template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error("Weir: " + result.error().message);
  return std::move(*result);
}

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace weir::bench
