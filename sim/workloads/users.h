#pragma once

// The users of a plan that is `secured`. In any other plan the first two do nothing.

#include "sim/run/stage.h"

namespace weir::sim {

/// Gives an administrator, an auditor or the like the operator's certificate.
void certify_as_operator(Stage& stage, const Application& application);

/// Gives out the certificates, and has the administrator add the users. Then sets
/// `Stage::users_exist`, and starts the tasks of access.h.
void start_user_creation(Stage& stage);

/// Fails the run unless this client, which has no certificate, is turned away.
void start_trespass(Stage& stage, Application& stranger);

}  // namespace weir::sim
