#include "core/routing/live_fanout.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/routing/topics.h"
#include "core/wire/stream.h"

// Why subscribers get a publisher's messages in order, and at most once.
//
//   publisher --LiveBatch--> any node --LiveMessages--> each subscriber's node
//
// One batch is in flight at a time. Its bytes and its sequence are fixed at the first try, and the
// next batch has the next sequence. A retry may go through another node while the first try is
// still on its way. So each subscriber's node remembers the publisher's highest sequence, and drops
// a batch that is not above it (`Subscriptions::overtaken`). A batch can be lost that way, but not
// repeated or reordered.

namespace weir::routing {

LiveFanout::LiveFanout(Environment environment, Cluster& cluster)
    : environment_(environment),
      cluster_(cluster),
      publisher_(environment.random.next()),
      last_wanted_(environment.clock.now()),
      retry_(environment),
      expiry_(environment.clock),
      send_(environment.tasks, [this] { send(); }) {}

void LiveFanout::push(const Message& message, MonotonicTime deadline, Completion<void> done) {
  // A batch times out at its first message's deadline, so a message joins only if that shortens its
  // own timeout by little.
  const auto has_room = [&](const Batch& batch) {
    return batch.sealed.empty() && batch.completions.size() < wire::kMaxMessagesInALiveBatch &&
           batch.open.size() + encoded_bytes_at_most(message) <= wire::kMaxBatchBytes &&
           deadline - batch.deadline <= (deadline - environment_.clock.now()) / 16;
  };
  if (batches_.empty() || !has_room(batches_.back())) batches_.push_back({deadline});
  Encoder{batches_.back().open}(message);
  batches_.back().completions.push_back(std::move(done));
  if (!expiry_.armed()) set_expiry();
  send_.request();
}

bool LiveFanout::worth_fanning_out(MonotonicTime since) const {
  constexpr Duration kFanoutPatience = std::chrono::seconds(5);
  return environment_.clock.now() - std::max(since, last_wanted_) <= kFanoutPatience;
}

void LiveFanout::set_expiry() {
  WEIR_ASSERT(!batches_.empty() && !batches_.front().completions.empty());
  expiry_.set(std::max(batches_.front().deadline - environment_.clock.now(), Duration()),
              [this] { end(fail(retry_.timed_out())); });
}

void LiveFanout::send() {
  if (batches_.empty() || std::exchange(busy_, true)) return;
  Batch& batch = batches_.front();
  if (batch.sealed.empty()) batch.sealed = Bytes(std::move(batch.open));
  const std::string address = cluster_.home();
  cluster_.call(
      address, wire::LiveBatch{cluster_.namespace_name(), publisher_, sequence_, batch.sealed},
      retry_.guard([this, address](wire::ResponseBody& response) { on_answer(address, response); }),
      Link::Patience::brief);
}

void LiveFanout::on_answer(const std::string& address, wire::ResponseBody& response) {
  // Ending a batch cancels its tries, so an answer is always for the first batch.
  WEIR_ASSERT(busy_ && !batches_.empty());
  const auto* taken = std::get_if<wire::LiveBatchTaken>(&response);
  if (taken == nullptr) {
    return worth_retrying(response) ? retry(address, failure_of(response))
                                    : end(fail(failure_of(response)));
  }
  retry_.note_success();
  if (taken->wanted) last_wanted_ = environment_.clock.now();
  if (taken->bindings <= cluster_.map().bindings) return end({}, taken->denied);
  cluster_.fetch_map(
      address, CatalogVersion(),
      retry_.guard([this, address, taken = *taken](const Result<wire::MapReply>& reply) {
        if (taken.bindings <= cluster_.map().bindings) return end({}, taken.denied);
        retry(address, reply ? failure_of(wire::StaleBindings{}) : reply.error());
      }));
}

void LiveFanout::retry(const std::string& address, const Error& why) {
  WEIR_ASSERT(busy_);
  if (why.code != ErrorCode::overloaded) cluster_.leave_home(address);
  retry_.back_off(why, [this] {
    busy_ = false;
    send();
  });
}

void LiveFanout::end(const Result<void>& result, const std::vector<std::uint32_t>& denied) {
  WEIR_ASSERT(!batches_.empty());
  const Batch batch = std::move(batches_.front());
  batches_.pop_front();
  ++sequence_;
  busy_ = false;
  retry_.cancel();
  batches_.empty() ? expiry_.cancel() : set_expiry();
  send_.request();
  Decoder decoder(batch.sealed);
  for (std::uint32_t place = 0; place < batch.completions.size(); ++place) {
    MessageView message;
    if (!denied.empty()) decoder(message);
    if (!std::ranges::binary_search(denied, place)) {
      batch.completions[place](result);
      continue;
    }
    batch.completions[place](
        fail(ErrorCode::denied,
             fmt::format("the user lacks the right publish on '{}' in the namespace '{}'",
                         message.topic, cluster_.namespace_name())));
  }
}

void LiveFanout::abandon(const Error& why) {
  while (!batches_.empty()) end(fail(why));
}

}  // namespace weir::routing
