#pragma once

#include "sim/run/stage.h"

namespace weir::sim {

/// While one exists, `expect`, `sometimes` and the calls of fakes go to this stage.
class Running {
 public:
  explicit Running(Stage& stage);
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running();

 private:
  Stage* outer_;
};

/// Null outside a run.
Stage* running_stage();

/// Ends the run with this failure in its next event, whatever the caller catches, unless it has
/// been broken before.
void break_run(Stage& stage, Failure failure);

}  // namespace weir::sim
