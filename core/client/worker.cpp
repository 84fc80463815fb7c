#include "core/client/worker.h"

#include <algorithm>
#include <utility>

namespace weir::client {

Worker::Worker(Environment environment, routing::Cluster& cluster,
               const wire::DestinationMap& queue, std::uint32_t prefetch, Duration timeout)
    : clock_(environment.clock),
      turn_(queue.partitions.size() > 1 ? environment.random.next() : 0),
      wait_(environment.clock),
      advance_(environment.tasks, [this] { advance(); }) {
  for (std::uint32_t index = 0; index < queue.partitions.size(); ++index)
    sources_.emplace_back(environment, cluster, queue, index, prefetch, timeout);
}

void Worker::take(std::uint32_t count, Duration wait, Offset from,
                  Completion<std::vector<Delivery>> done) {
  if (sources_.size() == 1) return sources_.front().worker.take(count, wait, from, std::move(done));
  // A take gives nothing only if it has found every partition empty, or is still watching it.
  for (Source& source : sources_) source.promising |= !source.watched || wait <= Duration();
  takes_.push_back({count, from, clock_.now() + bounded_wait(wait), std::move(done)});
  advance_.request();
}

void Worker::advance() {
  if (leasing_ || takes_.empty()) return;
  for (std::size_t tried = 0; tried < sources_.size(); ++tried) {
    if (Source& source = sources_[++turn_ % sources_.size()]; source.promising)
      return lease(source);
  }
  const MonotonicTime now = clock_.now();
  const auto soonest = std::ranges::min_element(takes_, {}, &Take::wait_until);
  if (soonest->wait_until <= now) {
    const Completion<std::vector<Delivery>> done = std::move(soonest->done);
    takes_.erase(soonest);
    advance_.request();
    return done({});
  }
  wait_.set(soonest->wait_until - now, [this] { advance(); });
  for (Source& source : sources_) watch(source);
}

void Worker::lease(Source& source) {
  leasing_ = true;
  source.promising = false;
  Take take = std::move(takes_.front());
  takes_.pop_front();
  source.worker.take(take.count, Duration(), take.from,
                     [this, &source, take](Result<std::vector<Delivery>> leased) {
                       leasing_ = false;
                       advance_.request();
                       if (leased && leased->empty()) {
                         watch(source);
                         return takes_.push_front(take);
                       }
                       source.promising |= leased.has_value();
                       if (!leased && leased.error().code == ErrorCode::unavailable) watch(source);
                       take.done(std::move(leased));
                     });
}

void Worker::watch(Source& source) {
  if (source.worker.is_closed() || std::exchange(source.watched, true)) return;
  source.worker.await_any([this, &source](const Result<bool>& available) {
    source.watched = false;
    // A partition that is out of reach must not keep a take from the others. A lease tells of any
    // other trouble.
    source.promising |= available ? *available : available.error().code != ErrorCode::unavailable;
    advance_.request();
  });
}

void Worker::end_takes(const Error& why) {
  wait_.cancel();
  for (const Take& take : std::exchange(takes_, {})) take.done(fail(why));
}

void Worker::cancel_takes() {
  end_takes({ErrorCode::aborted, "the take was cancelled"});
  for (Source& source : sources_) source.worker.cancel_takes();
}

void Worker::judge(const wire::Verdict& verdict, std::uint64_t queue, Completion<void> done) {
  const auto own = std::ranges::find(
      sources_, queue, [](const Source& source) { return source.worker.partition().value; });
  // The first refuses what is not its own. Zero is its own only if there is no other.
  const bool ambiguous = queue == 0 && sources_.size() > 1;
  (own != sources_.end() ? *own : sources_.front())
      .worker.judge(verdict, ambiguous ? ~queue : queue, std::move(done));
}

void Worker::close(Completion<void> done) {
  end_takes(closed());
  const auto outcome = std::make_shared<Result<void>>();
  const Callback one_closed =
      after_calls(sources_.size(), [outcome, done = std::move(done)] { done(*outcome); });
  for (Source& source : sources_) {
    source.worker.close([outcome, one_closed](const Result<void>& result) {
      if (*outcome) *outcome = result;
      one_closed();
    });
  }
}

void Worker::on_map() {
  for (Source& source : sources_) source.worker.on_map();
}

void Worker::abandon(const Error& why) {
  end_takes(why);
  for (Source& source : sources_) source.worker.abandon(why);
}

}  // namespace weir::client
