#pragma once

#include <string>
#include <vector>

#include "sim/checks/evidence.h"

namespace weir::chaos {

/// Doctors copies of evidence that has passed, each as one bug would have left it, and says what
/// the checks make of them. Throws unless the right check catches each.
std::vector<std::string> try_forgeries(const sim::Evidence& sound);

}  // namespace weir::chaos
