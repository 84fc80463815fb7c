#include "sim/plan/duration.h"

#include <fmt/core.h>

namespace weir::sim {

std::string format_time(Duration time) {
  using namespace std::chrono_literals;
  return fmt::format("{}.{:06}", time / 1s, (time % 1s).count());
}

}  // namespace weir::sim
