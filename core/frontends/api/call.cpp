#include "core/frontends/api/call.h"

#include <utility>

namespace weir::api {

void MemoryClaim::add(std::size_t bytes) {
  if (*total_ > bytes_ && *total_ + bytes > limit_) {
    throw Stop({ErrorCode::overloaded,
                "the node's memory for requests is used up (max-total-buffered-bytes)"});
  }
  *total_ += bytes;
  bytes_ += bytes;
}

std::optional<std::string> Call::id() const {
  const std::optional<std::string> named = fields().bytes("id");
  if (named && input->id && named != input->id) reject("'id' and Idempotency-Key differ");
  return named ? named : input->id;
}

void run_errand(const CallPointer& call, std::function<std::string(const Errand&)> work) {
  const auto answer = std::make_shared<std::string>();
  call->delegate.errands.run(
      [answer, input = std::shared_ptr<const Input>(call->input), wanted = call->exchange.wanted(),
       work = std::move(work)](Client& client) {
        Json more = Json::object();
        *answer = work({input->fields(), client,
                        [&more](const std::string& text) { more["warnings"].push_back(text); },
                        [&wanted] { return !wanted.expired(); }});
        *answer = with_fields(std::move(*answer), more);
      },
      call->exchange.wanted(),
      [call, answer](const Result<void>& done) {
        done ? call->reply(std::move(*answer)) : call->fail(done.error());
      });
}

}  // namespace weir::api
