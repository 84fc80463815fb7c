#include "sim/plan/generate/draw.h"

#include <rapidcheck.h>

namespace weir::sim {

Plan run_generator(std::uint64_t seed, const std::function<Plan()>& make) {
  return rc::gen::exec([&make] { return make(); })(rc::Random(seed), rc::kNominalSize).value();
}

std::uint64_t draw::below(std::uint64_t bound) {
  return *rc::gen::inRange<std::uint64_t>(0, bound);
}

}  // namespace weir::sim
