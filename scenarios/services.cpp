// This scenario is written as an application's own would be, with nothing but weir/simulation.h.

#include <map>
#include <set>
#include <stdexcept>

#include "scenarios/scenarios.h"

namespace weir::scenarios {
namespace {

using namespace std::chrono_literals;

// names.
struct Submit {
  static constexpr Command<std::uint64_t> type{"jobs.Submit"};
  std::string job;
  std::string owner;
  [[nodiscard]] std::string_view routing_key() const { return job; }
  void serialize(auto& archive) { archive(job, owner); }
};

struct Quote {
  static constexpr Query<std::uint64_t> type{"jobs.Quote"};
  std::string job;
  void serialize(auto& archive) { archive(job); }
};

struct Accepted {
  static constexpr Event type{"jobs.Accepted"};
  std::string job;
  std::string owner;
  std::uint64_t price = 0;
  std::uint64_t ticket = 0;
  [[nodiscard]] std::string_view routing_key() const { return job; }
  void serialize(auto& archive) { archive(job, owner, price, ticket); }
};

struct Archived {
  static constexpr Event type{"jobs.Archived"};
  std::string job;
  [[nodiscard]] std::string_view routing_key() const { return job; }
  void serialize(auto& archive) { archive(job); }
};

/// Counts each owner's jobs.
struct Tally {
  static constexpr auto name = "tally";
  static constexpr int version = 1;
  static constexpr Scope scope = Scope::key;
  static std::string_view key(const std::string& owner) { return owner; }
  static std::uint64_t initial() { return 0; }
  static Result<std::uint64_t> apply(std::uint64_t count, const std::string& /*owner*/) {
    return count + 1;
  }
  static std::uint64_t query(std::uint64_t count, const std::string& /*owner*/) { return count; }
};

struct TicketOffice {
  /// Each call gets a new one, so only `once` can keep a job to its first.
  std::uint64_t issued = 0;
  /// By job.
  std::map<std::string, std::set<std::string>> idempotency_keys;
};

/// What the workload has been told, and what each delivery has learned, by job.
struct Notes {
  std::map<std::string, std::uint64_t> replies;
  std::map<std::string, std::set<std::uint64_t>> prices;
  std::map<std::string, std::set<std::uint64_t>> tickets;
};

/// A request from within a handler, and a call to the outside under `once`.
struct Intake {
  sim::Fake<TicketOffice> office;
  std::shared_ptr<Notes> notes;

  static ConsumerSettings consumer() {
    return {.error_handler = ErrorHandler::retry_for_ever(100ms)};
  }

  std::uint64_t handle(const Submit& submit, Context& context) const {
    const std::uint64_t price = context.request(Quote{submit.job}).value();
    notes->prices[submit.job].insert(price);
    const std::uint64_t ticket = context.once("ticket", [&] {
      return office
          .call("a ticket for " + submit.job,
                [&](TicketOffice& self) {
                  self.idempotency_keys[submit.job].insert(context.idempotency_key());
                  return ++self.issued;
                })
          .value();
    });
    notes->tickets[submit.job].insert(ticket);
    context.publish(Accepted{submit.job, submit.owner, price, ticket});
    return ticket;
  }
};

/// A result that comes later, and is another at each delivery.
struct Pricing {
  static ConsumerSettings consumer() { return {.await_async_results = true}; }

  Async<std::uint64_t> handle(const Quote& /*quote*/, Context& context) const {
    return context.async([price = context.random()] { return price; });
  }
};

/// Splits the work by a key of its own.
struct Accounts {
  static ConsumerSettings consumer() { return {.threads = 2, .ignore_segment = true}; }
  static std::string_view routing_key(const Accepted& accepted) { return accepted.owner; }

  void handle(const Accepted& accepted, Context& context) const {
    context.execute<Tally>("tally", accepted.owner).value();
  }
};

/// Stores its position only now and then, so much comes again.
struct Archive {
  static ConsumerSettings consumer() { return {.store_position_manually = true}; }

  void handle(const Accepted& accepted, Context& context) const {
    context.publish(Archived{accepted.job});
    if (context.random() % 4 == 0) context.store_position();
  }
};

void check_effects(Application& application, const TicketOffice& office, const Notes& notes) {
  std::map<std::string, Accepted> accepted;
  std::map<std::string, std::uint64_t> jobs_of;
  for (const Accepted& each : sim::logged<Accepted>(application)) {
    sim::expect(accepted.emplace(each.job, each).second, each.job + " was accepted twice.");
    sim::expect(notes.prices.at(each.job) == std::set{each.price},
                "The deliveries of " + each.job + " got different results for one request.");
    sim::expect(notes.tickets.at(each.job) == std::set{each.ticket},
                "The deliveries of " + each.job + " got different values from once.");
    sim::expect(office.idempotency_keys.at(each.job).size() == 1,
                each.job + " had several idempotency keys.");
    ++jobs_of[each.owner];
  }
  for (const Submit& each : sim::logged<Submit>(application)) {
    sim::expect(accepted.contains(each.job), each.job + " was stored and never accepted.");
  }
  for (const auto& [job, ticket] : notes.replies) {
    sim::expect(accepted.contains(job) && accepted.at(job).ticket == ticket,
                "The reply to " + job + " has another ticket than its event.");
  }
  std::multiset<std::string> archived;
  for (const Archived& each : sim::logged<Archived>(application)) archived.insert(each.job);
  for (const auto& [job, event] : accepted) {
    sim::expect(archived.count(job) == 1,
                job + " was archived " + std::to_string(archived.count(job)) + " times.");
  }
  StateClient<Tally> tally(application.client(), "tally");
  for (const auto& [owner, jobs] : jobs_of) {
    sim::expect(tally.query(owner) == jobs,
                "The tally of " + owner + " is not the number of its jobs.");
  }
}

void deploy_services(sim::Deployment& deployment) {
  const auto office = deployment.fake<TicketOffice>("office");
  const auto notes = std::make_shared<Notes>();
  const auto application = [&deployment](const std::string& name, auto... handlers) {
    deployment.application(name, [=](ApplicationBuilder& builder) { (builder.add(handlers), ...); },
                           {1, 2});
  };
  deployment.state<Tally>({.name = "tally"});
  application("front", Intake{office, notes}, Archive{});
  application("back", Pricing{}, Accounts{});
  deployment.workload("owner",
                      [notes](Application& sender, std::uint64_t round) {
                        const Submit submit{"job-" + std::to_string(round),
                                            "owner-" + std::to_string(round % 5)};
                        if (const Result<std::uint64_t> ticket = sender.request(submit).get())
                          notes->replies[submit.job] = *ticket;
                      },
                      {16, 28});
  deployment.invariant("effects", [office, notes](Application& auditor) {
    check_effects(auditor, *office, *notes);
  });
}

}  // namespace

sim::Scenario services() {
  return {.name = "services",
          .deploy = deploy_services,
          .summary =
              "Handlers that make requests, answer late, keep their own positions and call a fake"};
}

}  // namespace weir::scenarios
