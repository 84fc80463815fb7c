#pragma once

#include "sim/run/stage.h"

namespace weir::sim {

/// While one exists, `expect` and the calls of fakes go to this stage.
class Running {
 public:
  explicit Running(Stage& stage);
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running();

 private:
  Stage* outer_;
};

}  // namespace weir::sim
