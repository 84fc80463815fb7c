#pragma once

#include <memory>
#include <string>
#include <utility>

#include "weir/io.h"

namespace weir::frontends {

/// The two ends of a connection within one process. The second end knows the first by `name`.
std::pair<std::unique_ptr<Socket>, std::unique_ptr<Socket>> make_pipe(Tasks& tasks,
                                                                      std::string name);

}  // namespace weir::frontends
