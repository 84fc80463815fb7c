#include "core/frontends/api/queue_desk.h"

#include <algorithm>
#include <utility>

#include "core/routing/topics.h"

namespace weir::api {
namespace {

constexpr std::size_t kMaxBytesForATaker = std::size_t{4} << 20U;

}  // namespace

QueueDesk::QueueDesk(Environment environment, client::Session& session,
                     const wire::DestinationMap& queue, trace::Tracer tracer)
    : clock_(environment.clock),
      session_(session),
      tracer_(tracer),
      worker_(session.consumers().open_detached(queue)),
      expiry_(environment.clock),
      advance_(environment.tasks, [this] { advance(); }) {}

QueueDesk::~QueueDesk() { session_.consumers().workers().discard(worker_); }

void QueueDesk::take(std::weak_ptr<Taker> taker) {
  used_ = true;
  takers_.push_back(std::move(taker));
  advance_.request();
}

void QueueDesk::judge(const wire::Verdict& verdict, std::uint64_t partition,
                      Completion<void> done) {
  used_ = true;
  ++verdicts_;
  worker().judge(verdict, partition,
                 lifetime_.guard([this, done = std::move(done)](Result<void> result) {
                   --verdicts_;
                   done(std::move(result));
                 }));
}

bool QueueDesk::has_rested() {
  return !std::exchange(used_, false) && !asking_ && !watching_ && verdicts_ == 0;
}

void QueueDesk::serve_each(const std::function<bool(Taker&)>& serve) {
  takers_.remove_if([&](const std::weak_ptr<Taker>& each) {
    const std::shared_ptr<Taker> taker = each.lock();
    return !taker || serve(*taker);
  });
}

std::uint32_t QueueDesk::demand(Taker::Stage stage) const {
  std::uint32_t sum = 0;
  for (const std::weak_ptr<Taker>& each : takers_) {
    if (const auto taker = each.lock(); taker && taker->stage == stage)
      sum = std::min(sum + static_cast<std::uint32_t>(std::min<std::size_t>(taker->count, share_)),
                     wire::kMaxPrefetch);
  }
  return sum;
}

void QueueDesk::advance() {
  using enum Taker::Stage;
  // It bounds how long a lease may come for takers that have all gone.
  constexpr Duration kLongestWatch = std::chrono::seconds(5);
  const MonotonicTime now = clock_.now();
  MonotonicTime soonest = MonotonicTime::max();
  MonotonicTime latest = now;
  serve_each([&](Taker& taker) {
    if (taker.stage == fresh && !asking_) taker.stage = asking;
    if (taker.stage != waiting) return false;
    if (taker.wait_until <= now) {
      taker.done({});
      return true;
    }
    soonest = std::min(soonest, taker.wait_until);
    latest = std::max(latest, taker.wait_until);
    return false;
  });
  latest > now ? expiry_.set(soonest - now, [this] { advance(); }) : expiry_.cancel();
  lease(asking, Duration(), asking_);
  lease(waiting, std::min(latest - now, kLongestWatch), watching_);
}

void QueueDesk::lease(Taker::Stage stage, Duration wait, bool& under_way) {
  const std::uint32_t count = under_way ? 0 : demand(stage);
  if (count == 0) return;
  under_way = true;
  worker().take(count, wait, Offset(),
                lifetime_.guard([this, stage, &under_way](Result<std::vector<Delivery>> leased) {
                  under_way = false;
                  used_ = true;
                  on_leased(stage, std::move(leased));
                  advance_.request();
                }));
}

void QueueDesk::on_leased(Taker::Stage stage, Result<std::vector<Delivery>> leased) {
  using enum Taker::Stage;
  if (!leased) {
    return serve_each([&](Taker& taker) {
      if (taker.stage == stage) taker.done(fail(leased.error()));
      return taker.stage == stage;
    });
  }
  std::size_t all_bytes = 0;
  for (const Delivery& each : *leased) all_bytes += routing::message_bytes(each.message);
  if (all_bytes > 0) share_ = 1 + kMaxBytesForATaker * leased->size() / all_bytes;
  auto next = leased->begin();
  serve_each([&](Taker& taker) {
    if (next == leased->end()) {
      if (stage == asking && taker.stage == asking) taker.stage = leased->empty() ? waiting : fresh;
      return false;
    }
    if (const Result<void> allowed = taker.check(); !allowed) {
      taker.done(fail(allowed.error()));
      return true;
    }
    std::vector<Delivery> share;
    for (std::size_t bytes = 0;
         next != leased->end() && share.size() < taker.count && bytes < kMaxBytesForATaker;
         ++next) {
      bytes += routing::message_bytes(next->message);
      share.push_back(std::move(*next));
    }
    taker.done(std::move(share));
    return true;
  });
  for (; next != leased->end(); ++next) {
    tracer_.probe(Probe::http_delivery_given_back);
    judge({wire::ticket_of(*next), wire::Verdict::Kind::give_back}, next->queue,
          [](const Result<void>&) {});
  }
}

}  // namespace weir::api
