#pragma once

#include <string>
#include <vector>

#include "weir/io.h"

namespace asio {
class io_context;  // NOLINT(readability-identifier-naming)
}

namespace weir::real {

/// `resolve` of real/address.h, without blocking the loop.
///
/// A look-up can take many seconds and cannot be cancelled. Asio runs them all on one thread, where
/// a dead peer's name would hold up every other. Here each name has a thread while it is being
/// looked up. All who ask for the name share that thread, and the loop ends without waiting for it.
void resolve_in_background(asio::io_context& context, const std::string& host,
                           Completion<std::vector<std::string>> done);

}  // namespace weir::real
