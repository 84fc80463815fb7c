#include "core/frontends/api/call.h"

#include <utility>

namespace weir::api {

std::optional<std::string> Call::id() const {
  const std::optional<std::string> named = fields().bytes("id");
  if (named && input->id && named != input->id) reject("'id' and Idempotency-Key differ");
  return named ? named : input->id;
}

void run_errand(const CallPointer& call, std::function<std::string(const Errand&)> work) {
  const auto answer = std::make_shared<std::string>();
  call->delegate.errands.run(
      [answer, input = std::shared_ptr<const Input>(call->input),
       work = std::move(work)](Client& client) {
        Json more = Json::object();
        *answer = work({input->fields(), client,
                        [&more](const std::string& text) { more["warnings"].push_back(text); }});
        *answer = with_fields(std::move(*answer), more);
      },
      call->exchange.wanted(),
      [call, answer](const Result<void>& done) {
        done ? call->reply(std::move(*answer)) : call->fail(done.error());
      });
}

}  // namespace weir::api
