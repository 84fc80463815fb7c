#pragma once

#include "core/wire/stream.h"

namespace weir::mqtt {

/// A copy that owns its bytes.
Message message_of(const wire::MessageView& view);
/// Points into `message`.
wire::MessageView view_of(const Message& message);

}  // namespace weir::mqtt
