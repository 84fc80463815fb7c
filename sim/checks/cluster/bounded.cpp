// Once the clients have gone, what each node holds in memory and on disk returns under its bounds.

#include "sim/checks/checks.h"

namespace weir::sim {

void check_bounded(const Case& run, Judge& judge) {
  for (const Gauge& gauge : run.evidence.gauges) {
    judge.expect(gauge.held <= gauge.bound, {},
                 "Long after the work had ended, node {} still held {} {}; the bound is {}.",
                 gauge.node, gauge.held, gauge.what, gauge.bound);
  }
}

}  // namespace weir::sim
