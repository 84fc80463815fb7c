#include "core/machines/stream/scan.h"

#include <algorithm>

namespace weir::stream {
namespace {

bool passes(const MessageView& message, Offset offset, const wire::Scan& request,
            const routing::TypeFilter& types) {
  const std::uint32_t segment = wire::segment_of(message.key, message.id, offset);
  if (segment < request.first_segment || segment >= request.end_segment) return false;
  if (request.target &&
      message.header(kTargetHeader).value_or(*request.target) != *request.target) {
    return false;
  }
  return types.passes(message.header(kTypeHeader).value_or(""));
}

}  // namespace

wire::Scanned sift(const std::vector<wire::Batch>& batches, const wire::Scan& request,
                   const routing::TypeFilter& types) {
  wire::Scanned scanned{request.from};
  std::uint64_t bytes = 0;
  for (const wire::Batch& batch : batches) {
    Offset offset = batch.first;
    for (std::size_t at = 0, end = 0; at < batch.messages.size(); at = end, ++offset) {
      end = wire::end_of_message(batch.messages.view(), at);
      if (offset < request.from) continue;
      if (request.until && offset >= *request.until) return scanned;
      const Bytes encoded = batch.messages.slice(at, end - at);
      MessageView message;
      Decoder{encoded}(message);
      if (passes(message, offset, request, types)) {
        bytes += message.payload.value_or("").size();
        if (!scanned.messages.empty() &&
            (scanned.messages.size() >= request.max_messages || bytes > request.max_bytes)) {
          return scanned;
        }
        scanned.messages.push_back({offset, 1, batch.timestamp, encoded});
      }
      scanned.next = offset + 1;
    }
  }
  return scanned;
}

}  // namespace weir::stream
