#pragma once

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <vector>

#include "core/wire/cluster_map.h"
#include "core/wire/queue.h"

namespace weir::test {

/// A queue as `weir/queue.h` describes it: one list of every message ever stored, searched from the
/// start for everything.
class QueueModel {
 public:
  enum class Fate : std::uint8_t {
    ready,
    leased,
    delayed,
    parked,
    acknowledged,
    dead_lettered,
    dropped,
    purged
  };

  struct Job {
    std::string payload;
    Fate fate = Fate::ready;
    std::uint32_t deliveries = 0;
    LeaseOwnerId lease_owner{};
    PartitionTime due{};
    std::uint32_t given_back = 0;

    [[nodiscard]] std::uint64_t number() const {
      return (std::uint64_t{given_back} << 32U) + deliveries;
    }
    [[nodiscard]] bool timed() const { return fate == Fate::leased || fate == Fate::delayed; }
    [[nodiscard]] bool alive() const { return fate == Fate::ready || timed(); }
    [[nodiscard]] bool present() const { return alive() || fate == Fate::parked; }
  };

  explicit QueueModel(const wire::Rules& rules) : rules_(rules) {}

  /// By offset.
  [[nodiscard]] const std::vector<Job>& jobs() const { return jobs_; }
  [[nodiscard]] const wire::Rules& rules() const { return rules_; }
  [[nodiscard]] std::uint64_t deaths() const { return deaths_.size(); }

  /// False if it is refused.
  bool publish(const std::string& payload) {
    if (rules_.when_full == WhenFull::refuse && over_limit_with(1)) return false;
    jobs_.push_back({payload});
    drop_surplus();
    return true;
  }

  /// What that lease would get, with the counts as they are before it.
  [[nodiscard]] std::vector<wire::Ticket> offer(const wire::Lease& lease) const {
    const auto holding = static_cast<std::size_t>(std::ranges::count_if(jobs_, [&](const Job& job) {
      return job.fate == Fate::leased && job.lease_owner == lease.lease_owner;
    }));
    std::vector<wire::Ticket> tickets;
    const auto wanted = [&](std::size_t at) {
      return jobs_[at].fate == Fate::ready && (at >= lease.from.value || jobs_[at].number() == 0);
    };
    const bool any_wanted =
        std::ranges::any_of(std::views::iota(std::size_t{0}, jobs_.size()), wanted);
    for (std::size_t at = 0; at < jobs_.size(); ++at) {
      if (tickets.size() == lease.count || holding + tickets.size() >= lease.prefetch) break;
      if (any_wanted ? wanted(at) : jobs_[at].fate == Fate::ready) {
        tickets.emplace_back(Offset(at), jobs_[at].number());
      }
    }
    return tickets;
  }

  std::vector<wire::Ticket> lease(const wire::Lease& lease) {
    std::vector<wire::Ticket> tickets = offer(lease);
    for (auto& [offset, number] : tickets) {
      Job& job = jobs_[offset.value];
      job = {job.payload,
             Fate::leased,
             job.deliveries + 1,
             lease.lease_owner,
             now_ + rules_.ack_timeout,
             job.given_back};
      number = job.number();
    }
    return tickets;
  }

  wire::Standing judge(const wire::Verdict& verdict) {
    const auto [offset, number] = verdict.ticket;
    Job& job = jobs_[offset.value];
    if (!job.present()) return wire::Standing::gone;
    const auto [tries, given_back] = wire::DeliveryCounts::of(verdict.ticket);
    if (job.deliveries + 1 == tries && job.given_back == given_back + 1)
      return wire::Standing::ended;
    if (job.number() != number) return wire::Standing::redelivered;
    if (job.fate == Fate::parked) return wire::Standing::dead;
    switch (verdict.kind) {
      case wire::Verdict::Kind::ack:
        job.fate = Fate::acknowledged;
        break;
      case wire::Verdict::Kind::nack:
        end_delivery(job, verdict.delay);
        break;
      case wire::Verdict::Kind::extend:
        if (job.fate != Fate::leased) return wire::Standing::ended;
        job.due = now_ + rules_.ack_timeout;
        break;
      case wire::Verdict::Kind::give_back:
        if (job.fate == Fate::delayed) return wire::Standing::ended;
        give_back(job);
        break;
    }
    return wire::Standing::accepted;
  }

  void release(const wire::Leave& leave) {
    for (std::size_t at = 0; at < jobs_.size(); ++at) {
      Job& job = jobs_[at];
      if (job.fate != Fate::leased || job.lease_owner != leave.lease_owner) continue;
      !leave.seen || leave.seen->contains(Offset(at)) ? end_delivery(job, {}) : give_back(job);
    }
  }

  void pass(Duration time) {
    now_ += time;
    for (auto due = next_due(); due && *due <= now_; due = next_due()) {
      Job& job = *std::ranges::find_if(
          jobs_, [&](const Job& each) { return each.timed() && each.due == *due; });
      if (job.fate == Fate::leased) {
        end_delivery(job, {});
      } else {
        job.fate = Fate::ready;
      }
    }
  }

  std::uint64_t purge() {
    const std::uint64_t before = count(Fate::purged);
    for (Job& job : jobs_) {
      if (job.present() && job.fate != Fate::leased) job.fate = Fate::purged;
    }
    return count(Fate::purged) - before;
  }

  /// The first so many that ever died have reached their destinations.
  void bury(std::uint64_t letters) {
    for (std::size_t i = 0; i < letters; ++i) {
      Job& job = jobs_[deaths_[i]];
      if (job.fate == Fate::parked) job.fate = Fate::dead_lettered;
    }
  }

  void follow(const wire::Rules& rules) {
    if (rules.revision > rules_.revision) rules_ = rules;
    drop_surplus();
  }

  [[nodiscard]] QueueCounts counts() const {
    return {count(Fate::ready),   count(Fate::leased),       count(Fate::delayed),
            count(Fate::parked),  count(Fate::acknowledged), count(Fate::dead_lettered),
            count(Fate::dropped), count(Fate::purged)};
  }

  [[nodiscard]] std::optional<PartitionTime> next_due() const {
    std::optional<PartitionTime> first;
    for (const Job& job : jobs_) {
      if (job.timed()) first = std::min(first.value_or(job.due), job.due);
    }
    return first;
  }

  [[nodiscard]] std::vector<LeaseOwnerId> lease_owners() const {
    std::set<LeaseOwnerId> all;
    for (const Job& job : jobs_) {
      if (job.fate == Fate::leased) all.insert(job.lease_owner);
    }
    return {all.begin(), all.end()};
  }

 private:
  [[nodiscard]] std::uint64_t count(Fate fate) const {
    return std::ranges::count(jobs_, fate, &Job::fate);
  }

  [[nodiscard]] bool over_limit_with(std::uint64_t more) const {
    return rules_.max_messages != 0 &&
           std::ranges::count_if(jobs_, &Job::alive) + more > rules_.max_messages;
  }

  void drop_surplus() {
    while (rules_.when_full == WhenFull::drop_oldest && over_limit_with(0)) {
      std::ranges::find_if(jobs_, &Job::alive)->fate = Fate::dropped;
    }
  }

  static void give_back(Job& job) {
    job.fate = Fate::ready;
    --job.deliveries;
    ++job.given_back;
  }

  void end_delivery(Job& job, Duration delay) {
    if (rules_.max_deliveries != 0 && job.deliveries >= rules_.max_deliveries) {
      job.fate = Fate::parked;
      deaths_.push_back(&job - jobs_.data());
      return;
    }
    job.fate = delay > Duration() ? Fate::delayed : Fate::ready;
    job.due = now_ + delay;
  }

  wire::Rules rules_;
  PartitionTime now_;
  std::vector<Job> jobs_;
  std::vector<std::size_t> deaths_;
};

}  // namespace weir::test
