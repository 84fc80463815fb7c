#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "weir/result.h"

namespace weir::bench {

template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Prints a table of two figures and their ratio. Measure the two in turn, so that a change in the
/// machine's load falls on both.
class Comparison {
 public:
  Comparison(std::string_view first, std::string_view second) {
    fmt::print("{:<8} {:>14} {:>14} {:>7}\n", "ROUND", first, second, "RATIO");
  }

  void add_round(double first, double second) {
    firsts_.push_back(first);
    seconds_.push_back(second);
    print_row(std::to_string(firsts_.size()), first, second);
  }
  void print_medians() const { print_row("median", median(firsts_), median(seconds_)); }

 private:
  static void print_row(std::string_view label, double first, double second) {
    fmt::print("{:<8} {:>14.0f} {:>14.0f} {:>7.2f}\n", label, first, second, first / second);
    std::fflush(stdout);
  }

  std::vector<double> firsts_;
  std::vector<double> seconds_;
};

}  // namespace weir::bench
