// Takes a queue's messages, and settles them.

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <utility>

#include "core/frontends/api/routes.h"

namespace weir::api {
namespace {

/// All that any node needs to settle a delivery.
struct Lease {
  std::uint64_t partition = 0;
  wire::Ticket ticket;

  [[nodiscard]] std::string text() const {
    return fmt::format("{}.{}.{}", partition, ticket.first, ticket.second);
  }
};

Lease parse_lease(const std::string& text) {
  std::array<std::uint64_t, 3> numbers{};
  const char* const end = text.data() + text.size();
  const char* at = text.data();
  for (std::uint64_t& number : numbers)
    at = std::min(std::from_chars(at, end, number).ptr + 1, end);
  const Lease lease{numbers[0], {Offset(numbers[1]), numbers[2]}};
  // No delivery has the number zero, which would settle a message that is waiting for its first.
  if (lease.text() != text || lease.partition == 0 ||
      wire::DeliveryCounts::of(lease.ticket).tries == 0)
    reject(fmt::format("'{}' is not the 'lease' of a message that was taken", text.substr(0, 100)));
  return lease;
}

void take(const CallPointer& call) {
  const Fields fields = call->fields();
  const auto taker = std::make_shared<QueueDesk::Taker>();
  taker->count = fields.number<std::uint32_t>("count", 1, kMaxItems).value_or(1);
  taker->wait_until = call->delegate.context.environment.clock.now() +
                      fields.duration("wait", kLongestWait).value_or(Duration());
  taker->check = [call] { return call->check_login(); };
  taker->done = [call](const Result<std::vector<Delivery>>& taken) {
    // Messages may have been leased, and then come again after their timeout.
    if (!taken && tracking::is_passing(taken.error()))
      return call->fail({taken.error(), Fate::unknown});
    if (!taken) return call->fail(taken.error());
    std::vector<std::string> messages;
    for (const Delivery& each : *taken)
      messages.push_back(
          tools::delivery_text(each, {{"lease", Lease{each.queue, wire::ticket_of(each)}.text()}}));
    call->reply(list_text("messages", messages));
  };
  call->exchange.keep(taker);
  call->delegate.with_desk(fields.required("queue"),
                           [call, weak = std::weak_ptr(taker)](const Result<QueueDesk*>& desk) {
                             desk ? (*desk)->take(weak) : call->fail(desk.error());
                           });
}

template <wire::Verdict::Kind kind>
void settle(const CallPointer& call) {
  const Fields fields = call->fields();
  std::vector<Lease> leases;
  for (const char* name : {"lease", "leases"}) {
    for (const std::string& text : fields.texts(name)) leases.push_back(parse_lease(text));
  }
  if (leases.empty() && fields.find("leases") == nullptr) reject("'lease' or 'leases' is required");
  if (leases.size() > kMaxItems)
    throw Stop({ErrorCode::too_large, fmt::format("a request has at most {} leases", kMaxItems)});
  const Duration delay = fields.duration("delay").value_or(Duration());
  call->delegate.with_desk(
      fields.required("queue"), [call, leases, delay](const Result<QueueDesk*>& desk) {
        if (!desk) return call->fail(desk.error());
        const auto results = std::make_shared<std::vector<std::string>>(leases.size());
        const auto tally = std::make_shared<Tally>();
        const Callback one_done = after_calls(leases.size() + 1, [call, results, tally] {
          call->reply(list_text("results", *results), tally->problem());
        });
        for (std::size_t place = 0; place < leases.size(); ++place) {
          const Lease& lease = leases[place];
          (*desk)->judge({lease.ticket, kind, delay}, lease.partition,
                         [=](const Result<void>& settled) {
                           Json result{{"lease", lease.text()}};
                           settled ? tally->succeeded() : tally->failed(settled.error());
                           if (!settled) result["error"] = Problem(settled.error()).json();
                           (*results)[place] = tools::text_of(result);
                           one_done();
                         });
        }
        one_done();
      });
}

}  // namespace

Routes working_routes() {
  using enum wire::Verdict::Kind;
  return {{"POST", "/v1/queues/{queue}/take", "take", "Lease a queue's oldest messages",
           "count:take_count wait", "Taken", take},
          {"POST", "/v1/queues/{queue}/ack", "ack", "Acknowledge deliveries", "lease leases",
           "Settled", settle<ack>},
          {"POST", "/v1/queues/{queue}/nack", "nack", "End deliveries as failed tries",
           "lease leases delay:nack_delay", "Settled", settle<nack>},
          {"POST", "/v1/queues/{queue}/extend", "extend", "Restart the timeouts of deliveries",
           "lease leases", "Settled", settle<extend>}};
}

}  // namespace weir::api
