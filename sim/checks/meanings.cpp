#include "sim/checks/meanings.h"

#include <algorithm>
#include <array>

namespace weir::sim {
namespace {

struct Meaning {
  std::string_view check;
  std::string_view promise;
};

constexpr auto kMeanings = std::to_array<Meaning>({
    {"durability", "What was acknowledged is never lost, and what was refused is never stored."},
    {"ordering", "Every reader sees the same messages, in the order in which they were sent."},
    {"exactly-once", "A request takes effect once, however often it is retried."},
    {"fencing", "An owner that has been replaced can change nothing."},
    {"handoff", "A partition's new owner starts with just what the old one ended with."},
    {"convergence", "Replicas that have applied the same entries hold the same data."},
    {"linearizability", "Each operation sees every one that had finished before it began."},
    {"liveness", "Once a majority of the nodes is healthy, all work comes to an end."},
    {"routing", "A message goes only to the streams and queues that are bound to its topic."},
    {"queue", "A queue gives each message to one worker at a time, until it is acknowledged."},
    {"subscription", "A subscriber gets what matches its filters, in order and at most once."},
    {"retention", "Messages go when their age or the size limit says so, and no sooner."},
    {"isolation", "Nothing of one namespace shows in another."},
    {"tracking", "Each consumer handles every message, and those of one key in order."},
    {"position", "A consumer's position passes a message only when its handler's work is safe."},
    {"first-result", "A requester gets the first result that was stored for its request."},
    {"read-your-writes", "A query that follows a command's result sees that command's writes."},
    {"mqtt", "MQTT's QoS 1 arrives at least once and its QoS 2 exactly once, through any node."},
    {"kafka",
     "An idempotent Kafka batch is stored once, and a generation fences its group's commits."},
    {"http",
     "An HTTP status tells the truth, and a lost response or a dead node loses no message."},
    {"backup", "A backup holds the whole cluster as it was at one moment."},
    {"access",
     "Once there is a user, only credentials let anyone in, and only as far as rights go."},
    {"timers", "A timer fires once and not before its time, unless it is cancelled."},
    {"bounded", "A node's memory and disk return under their bounds."},
    {"assertion", "The code's own assertions hold."},
    {"exception", "No exception escapes a node or a client."},
    {"abort", "No process dies of its own accord."},
    {"endless-loop", "Every piece of work returns, and time moves on."},
    {"determinism", "A run depends on its plan and the code alone."},
    {"node-failed", "A node stops only if its disk fails, or it is removed."},
    {"clean-stop", "A node that is told to stop passes its leaderships on, and ends in time."},
    {"handler-failed", "No handler gives up a message."},
    {"redelivery", "Each delivery of a message makes the same sends, in order, to the same keys."},
    {"no-effect", "Each fault that a plan insists on takes effect, and the run takes its path."},
    {"plan", "What the plan asks for can be set up."},
});

}  // namespace

std::string_view promise_of(std::string_view check) {
  const auto found = std::ranges::find(kMeanings, check, &Meaning::check);
  return found != kMeanings.end() ? found->promise : "The application's own expectations hold.";
}

}  // namespace weir::sim
