#include "core/frontends/mqtt/namespace_context.h"

#include <algorithm>
#include <utility>

#include "core/frontends/mqtt/connection.h"

namespace weir::mqtt {
namespace {

constexpr Duration kNamespacePause = std::chrono::milliseconds(250);
constexpr Duration kWatchWait = std::chrono::seconds(20);
constexpr Duration kConfirmedFor = std::chrono::milliseconds(250);
constexpr std::size_t kMaxWantsInAPull = 4096;
/// With this many bindings, the session store is bound to `#` instead.
constexpr std::size_t kMaxSessionStoreBindings = 256;

/// The binding that covers `filter`, or nothing if no client can publish there. Bindings are
/// coarse, one for each first level, so that they seldom change.
std::optional<std::string> binding_for(std::string_view filter, std::size_t bindings) {
  const std::string level(filter.substr(0, filter.find('/')));
  if (level.starts_with('$')) {
    const bool log = std::ranges::find(wire::kLogNames, level) != wire::kLogNames.end();
    return log ? std::optional(level) : std::nullopt;
  }
  const bool narrow = level != "+" && level != "#" && level.size() <= wire::kMaxNameBytes &&
                      bindings < kMaxSessionStoreBindings;
  return narrow ? level + "/#" : "#";
}

}  // namespace

NamespaceContext::NamespaceContext(ServerContext& server_context, const std::string& name,
                                   Callback opened)
    : server_context_(server_context),
      name_(name),
      opened_(std::move(opened)),
      agent_(server_context.gateway,
             {name, server_context.config.timeout, /*bypass_session_store=*/true},
             [this] {
               if (link_) link_->on_map();
             }),
      retry_(server_context.environment),
      live_(server_context.environment, server_context.gateway, name,
            [this](wire::ConnectionId id, const auto& publication, const auto& identifiers,
                   wire::SessionStoreVersion after) {
              Connection* connection = find(id);
              return connection != nullptr &&
                     connection->send_live(publication, identifiers, after);
            }),
      pull_(server_context.environment.tasks, [this] { pull(); }) {
  try_opening();
}

void NamespaceContext::try_opening() {
  const auto again = [this](const Result<void>& result) {
    if (!result) obstacle_ = result.error();
    retry_.pause(result ? Duration() : kNamespacePause, [this] { try_opening(); });
  };
  const Config& config = server_context_.config;
  agent_.operations.await_map(config.timeout, {}, [=, this, &config](Result<void> mapped) {
    if (!mapped) return again(mapped);
    const auto* session_store =
        agent_.cluster.find(wire::DestinationKind::session_store, wire::kSessionStoreName);
    if (session_store == nullptr) {
      return agent_.admin.order(
          wire::OpenSessionStore{.namespace_name = name_,
                                 .segment_bytes = StreamOptions().segment_bytes},
          again);
    }
    link_.emplace(server_context_.environment, agent_.cluster, agent_.operations, *session_store, 0,
                  config.timeout);
    watch();
    opened_();
  });
}

void NamespaceContext::step(const wire::SessionStoreStep& step,
                            client::ConsumerLink::StepDone done) {
  encoded_.clear();
  Encoder{encoded_}(step);
  link_->step(encoded_, client::ConsumerLink::weight_by_size(encoded_), std::move(done));
}

bool NamespaceContext::may_be_stored(std::string_view topic) const {
  const frontends::Gateway& gateway = server_context_.gateway;
  return !gateway.serves() || !agent_.sender.is_unbound(topic, gateway.bindings());
}

bool NamespaceContext::needs_confirming(std::string_view topic) const {
  return server_context_.environment.clock.now() >= confirmed_until_ && may_be_stored(topic);
}

void NamespaceContext::confirm(wire::ConnectionId id, client::ConsumerLink::StepDone done) {
  // From the question, since the answer may have waited out a stall.
  const MonotonicTime until = server_context_.environment.clock.now() + kConfirmedFor;
  step(wire::FreePacket{id, wire::PacketId()},
       [this, until, done = std::move(done)](const Result<Decoder*>& result) {
         if (result) confirmed_until_ = std::max(confirmed_until_, until);
         done(result);
       });
}

Connection* NamespaceContext::find(wire::ConnectionId id) const {
  const auto found = members_.find(id);
  return found == members_.end() ? nullptr : found->second;
}

void NamespaceContext::for_each(const std::function<void(Connection&)>& visit) {
  for (auto next = members_.begin(); next != members_.end();) visit(*next++->second);
}

void NamespaceContext::watch() {
  link_->long_poll<wire::SessionStoreNews>(
      encode(wire::SessionStoreQuery(wire::WatchSessionStore{lease_owner(), watched_})), kWatchWait,
      [this](const Result<wire::SessionStoreNews>& news) {
        if (news) return on_news(*news);
        // This node's clients would wait for ever, and may fare better at another node.
        for_each([&news](Connection& connection) { connection.give_up(news.error()); });
        retry_.pause(kNamespacePause, [this] { watch(); });
      });
}

void NamespaceContext::on_news(const wire::SessionStoreNews& news) {
  watched_ = std::max(watched_, news.version);
  known_ = std::max(known_, news.version);
  if (std::exchange(began_, std::max(began_, news.began)) < news.began) {
    for_each([this](Connection& connection) { connection.on_lease_owner_began(began_); });
  }
  for (const wire::SessionStoreNotice& notice : news.notices) {
    if (Connection* connection = find(notice.connection)) connection->on_notice(notice.kind);
  }
  if (!news.missed) return watch();
  step(wire::Greet{lease_owner()}, [this](const Result<Decoder*>& result) {
    const bool greeted = status_of(result).has_value();
    retry_.pause(greeted ? Duration() : kNamespacePause, [this] { watch(); });
  });
}

bool NamespaceContext::on_attached(wire::SessionStoreVersion version) {
  known_ = std::max(known_, version);
  return version >= began_;
}

void NamespaceContext::request_pull(wire::ConnectionId id) {
  hungry_.push_back(id);
  if (!pulling_) pull_.request();
}

void NamespaceContext::pull() {
  if (pulling_) return;
  wire::Pull request{known_, {}};
  for (; !hungry_.empty() && request.wants.size() < kMaxWantsInAPull; hungry_.pop_front()) {
    Connection* connection = find(hungry_.front());
    if (const auto want = connection ? connection->want() : std::nullopt) {
      request.wants.push_back(*want);
    }
  }
  if (request.wants.empty()) return;
  pulling_ = true;
  link_->long_poll<wire::Pulled>(encode(wire::SessionStoreQuery(request)), Duration(),
                                 [this, wants = request.wants](const Result<wire::Pulled>& pulled) {
                                   on_pulled(wants, pulled);
                                   pulling_ = false;
                                   if (!hungry_.empty()) pull_.request();
                                 });
}

void NamespaceContext::on_pulled(const std::vector<wire::Pull::Want>& wants,
                                 const Result<wire::Pulled>& pulled) {
  std::optional<Error> failure;
  Records records;
  if (!pulled || pulled->shares.size() != wants.size()) {
    failure = pulled ? client::undecodable_answer() : pulled.error();
  } else {
    for (const Bytes& bytes : pulled->records) {
      std::optional<wire::SessionStoreRecord> record = decode<wire::SessionStoreRecord>(bytes);
      if (record) records.push_back(std::move(*record));
      if (!record) failure = client::undecodable_answer();
    }
  }
  // Connections that this read did not serve come first in the next read.
  for (const bool served : {false, true}) {
    for (std::size_t i = 0; i < wants.size(); ++i) {
      Connection* connection = find(wants[i].connection);
      if (connection == nullptr) continue;
      if (failure) {
        connection->give_up(*failure);
      } else if (pulled->shares[i].items.empty() != served) {
        connection->on_pulled(pulled->shares[i], records);
      }
    }
  }
}

void NamespaceContext::await_will(wire::RecordNumber will, bool briefly,
                                  const Completion<std::vector<std::string>>& done) {
  link_->long_poll<wire::Shipping>(
      wire::AwaitShipping{will, briefly}, std::min(server_context_.config.timeout, wire::kMaxWait),
      [briefly, done](const Result<wire::Shipping>& shipping) {
        if (!shipping) return done(fail(shipping.error()));
        if (shipping->done || !shipping->full_queue.empty()) return done({});
        if (briefly && !shipping->behind.empty()) return done(shipping->behind);
        done(fail(ErrorCode::unavailable, "the client's last will has yet to be stored"));
      });
}

bool NamespaceContext::goes_further(std::string_view topic) const {
  return may_be_stored(topic) || has_subscriber(topic);
}

bool NamespaceContext::bind(std::string_view filter, Completion<void> done) {
  const std::vector<std::string>* bindings =
      server_context_.gateway.bindings_of({name_, std::string(wire::kSessionStoreName)});
  const auto is_bound = [&](const std::optional<std::string>& binding) {
    // Checks the catalog too, since an operator may have removed the binding.
    return !binding || (bindings != nullptr && bound_.contains(*binding) &&
                        std::ranges::find(*bindings, *binding) != bindings->end());
  };
  const auto binding = binding_for(filter, binding_.size() + (bindings ? bindings->size() : 0));
  if (is_bound(binding) || is_bound(binding_for(filter, 0)) ||
      is_bound(binding_for(filter, kMaxSessionStoreBindings))) {
    return false;
  }
  std::vector<Completion<void>>& waiting = binding_[*binding];
  waiting.push_back(std::move(done));
  if (waiting.size() > 1) return true;
  // Asks even if the catalog has the binding: only the answer says that the other nodes route by
  // it.
  agent_.admin.order(wire::Rebind{name_, std::string(wire::kSessionStoreName), *binding},
                     [this, added = *binding](const Result<void>& result) {
                       if (bound_.size() > 2 * kMaxSessionStoreBindings) bound_.clear();
                       if (result) bound_.insert(added);
                       const auto waiters = binding_.extract(added);
                       for (const Completion<void>& waiter : waiters.mapped()) waiter(result);
                     });
  return true;
}

}  // namespace weir::mqtt
