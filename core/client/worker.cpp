#include "core/client/worker.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace weir::client {

Worker::Worker(Environment environment, routing::Cluster& cluster,
               const wire::DestinationMap& queue, std::uint32_t prefetch, Duration timeout,
               Leases leases)
    : clock_(environment.clock),
      turn_(queue.partitions.size() > 1 ? environment.random.next() : 0),
      patience_(environment.clock),
      wait_(environment.clock),
      advance_(environment.tasks, [this] { advance(); }) {
  for (std::uint32_t index = 0; index < queue.partitions.size(); ++index)
    sources_.emplace_back(environment, cluster, queue, index, prefetch, timeout, leases);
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
  const auto is_ready = [](const Source& source) { return source.promising && !source.slow; };
  if (leasing_ != nullptr && leasing_->slow && std::ranges::any_of(sources_, is_ready)) {
    giving_up_ = true;
    leasing_->worker.cancel_takes();
  }
  if (leasing_ != nullptr || takes_.empty()) return;
  const bool any_ready = std::ranges::any_of(sources_, is_ready);
  for (std::size_t tried = 0; tried < sources_.size(); ++tried) {
    Source& source = sources_[++turn_ % sources_.size()];
    if (any_ready ? is_ready(source) : source.promising) return lease(source);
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
  constexpr Duration kPatience = std::chrono::seconds(1);
  leasing_ = &source;
  source.promising = false;
  patience_.set(source.slow ? Duration() : kPatience, [this, &source] {
    source.slow = true;
    for (Source& other : sources_) {
      if (&other != &source && !other.promising) watch(other);
    }
    advance();
  });
  const Take take = std::move(takes_.front());
  takes_.pop_front();
  source.worker.take(take.count, Duration(), take.from,
                     std::bind_front(&Worker::on_leased, this, std::ref(source), take));
}

void Worker::on_leased(Source& source, const Take& take, Result<std::vector<Delivery>> leased) {
  leasing_ = nullptr;
  patience_.cancel();
  advance_.request();
  const bool out_of_reach = !leased && leased.error().code == ErrorCode::unavailable;
  const bool given_up = std::exchange(giving_up_, false) && !leased;
  source.slow = out_of_reach || given_up;
  if (given_up || (out_of_reach && clock_.now() < take.wait_until) || (leased && leased->empty())) {
    source.promising |= given_up;
    watch(source);
    return takes_.push_front(take);
  }
  source.promising |= leased.has_value();
  if (out_of_reach) watch(source);
  take.done(std::move(leased));
}

void Worker::watch(Source& source) {
  if (source.worker.is_closed() || std::exchange(source.watched, true)) return;
  source.worker.await_any([this, &source](const Result<bool>& available) {
    source.watched = false;
    if (available && &source != leasing_) source.slow = false;
    // A partition that is out of reach must not keep a take from the others. A lease tells of any
    // other trouble.
    source.promising |= available ? *available : available.error().code != ErrorCode::unavailable;
    advance_.request();
  });
}

void Worker::end_takes(const Error& why) {
  wait_.cancel();
  giving_up_ = false;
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
