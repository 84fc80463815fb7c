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

/// All that a stream holds, in the order of time. With `cursors`, only from there on, and they are
/// moved to the end. Waits for as long as the cluster is out of reach.
std::vector<StoredMessage> read_stream(Client& client, const std::string& stream,
                                       std::map<std::uint32_t, Offset>* cursors = nullptr);

}  // namespace weir::sim
