#include "core/frontends/api/delegate.h"

#include <utility>

#include "core/client/bridge.h"

namespace weir::api {

Delegate::Delegate(Context& shared, const std::string& user, std::string name)
    : context(shared),
      namespace_name(std::move(name)),
      client_(std::make_shared<Client>(context.gateway.environment(),
                                       ClientOptions{.servers = {frontends::Gateway::kOwnNode},
                                                     .namespace_name = namespace_name,
                                                     .timeout = context.config.timeout})),
      session(detail::ClientCore::bridge_of(*client_).open_as(
          context.gateway.login(wire::UserClaim{user}))),
      errands(context.environment.tasks, client_, context.running_errands),
      watches(session),
      requester(context.environment, session) {}

Delegate::~Delegate() {
  // Closing the session runs its callbacks, and ends the calls of the errands' tasks.
  lifetime_.renew();
  desks_.clear();
  watches.close();
  requester.close();
  detail::ClientCore::bridge_of(*client_).close_now();
}

void Delegate::catch_up(Callback next) {
  if (behind_.empty() && caught_up_ >= context.gateway.version()) return next();
  behind_.push_back(std::move(next));
  if (behind_.size() == 1) await_version();
}

void Delegate::await_version() {
  constexpr Duration kPatience = std::chrono::seconds(2);
  const CatalogVersion version = context.gateway.version();
  session.operations().await_map(
      kPatience, {.at_least = version},
      guard([this, version, count = behind_.size()](const Result<void>&) {
        caught_up_ = version;
        std::vector<Callback> due = std::exchange(behind_, {});
        // Those that came later may know of a later change.
        if (version < context.gateway.version() && due.size() > count) {
          behind_.assign(due.begin() + static_cast<std::ptrdiff_t>(count), due.end());
          due.resize(count);
          await_version();
        }
        for (const Callback& each : due) each();
      }));
}

QueueDesk& Delegate::desk_for(const wire::DestinationMap& queue) {
  return desks_.try_emplace(queue.created, context.environment, session, queue, context.tracer)
      .first->second;
}

void Delegate::with_desk(const std::string& queue, Completion<QueueDesk*> done) {
  constexpr auto kQueue = wire::DestinationKind::queue;
  if (const auto* known = session.cluster().find(kQueue, queue)) return done(&desk_for(*known));
  session.admin().look_up(
      kQueue, queue,
      guard([this, done = std::move(done)](const Result<wire::DestinationMap>& found) {
        found ? done(&desk_for(*found)) : done(fail(found.error()));
      }));
}

void Delegate::tidy() {
  for (auto desk = desks_.begin(); desk != desks_.end();)
    desk = desk->second.has_rested() ? desks_.erase(desk) : std::next(desk);
}

}  // namespace weir::api
