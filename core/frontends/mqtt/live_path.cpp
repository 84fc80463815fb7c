#include "core/frontends/mqtt/live_path.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace weir::mqtt {
namespace {

std::string feed_name(const std::string& filter) {
  return filter.starts_with(wire::kSharePrefix) ? filter : std::string();
}

}  // namespace

/// Begins with its topic, as a message does, which is all that the nodes look at.
struct LivePath::Envelope {
  std::string_view topic;
  wire::Publication publication;
  wire::ConnectionId origin;
  wire::SessionStoreVersion after;
  void serialize(auto& archive) { archive(topic, publication, origin, after); }
};

class LivePath::Feed {
 public:
  Feed(LivePath& owner, std::string share) : path(owner), name(std::move(share)) {}
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  ~Feed() {
    path.gateway_.stop_listening(id);
    path.feeds_.erase(name);
  }

  LivePath& path;
  std::string name;
  SubscriptionId id;
  bool known = false;
  std::vector<Callback> waiting;
  /// For a `$share` filter: its members on this node, and the one that got the last message.
  std::map<wire::ConnectionId, wire::Terms> members;
  wire::ConnectionId last;
  Lifetime lifetime;
};

LivePath::LivePath(Environment environment, frontends::Gateway& gateway,
                   const std::string& namespace_name, Deliver deliver)
    : gateway_(gateway),
      namespace_name_(namespace_name + '\0'),
      deliver_(std::move(deliver)),
      publisher_(environment.random.next()),
      send_(environment.tasks, [this] { send(); }) {}

std::shared_ptr<LivePath::Feed> LivePath::feed_for(const std::string& filter) {
  const std::string name = feed_name(filter);
  std::shared_ptr<Feed> feed = feeds_[name].lock();
  if (feed) return feed;
  feeds_[name] = feed = std::make_shared<Feed>(*this, name);
  open(*feed);
  return feed;
}

void LivePath::open(Feed& feed) {
  std::vector<std::string> filters(wire::kLogNames.begin(), wire::kLogNames.end());
  filters.emplace_back("#");
  if (!feed.name.empty()) filters = {std::string(wire::topic_filter_of(feed.name).value())};
  const std::string share = feed.name.empty() ? "" : fmt::format("{:x}", hash(feed.name));
  // A callback may let the feed go.
  const auto held = [this, &feed] { return feeds_.at(feed.name).lock(); };
  feed.id = gateway_.begin_listening(
      {{}, namespace_name_, std::move(filters), share},
      feed.lifetime.guard([this, held](const Bytes& run) { receive(*held(), run); }),
      feed.lifetime.guard([held] {
        const std::shared_ptr<Feed> own = held();
        own->known = true;
        for (const Callback& done : std::exchange(own->waiting, {})) done();
      }));
}

bool LivePath::await(Feed& feed, Callback done) {
  if (!feed.known) feed.waiting.push_back(std::move(done));
  return !feed.known;
}

void LivePath::tick() {
  std::vector<std::shared_ptr<Feed>> closed;
  for (const auto& [name, feed] : feeds_) {
    if (!gateway_.listens(feed.lock()->id)) closed.push_back(feed.lock());
  }
  for (const std::shared_ptr<Feed>& feed : closed) open(*feed);
}

void LivePath::set(const std::string& filter, wire::ConnectionId connection,
                   const wire::Terms& terms) {
  if (feed_name(filter).empty()) {
    return index_.set(filter, session_store::SessionNumber(connection.value), terms);
  }
  feeds_.at(filter).lock()->members[connection] = terms;
}

void LivePath::remove(const std::string& filter, wire::ConnectionId connection) {
  if (feed_name(filter).empty()) {
    index_.remove(filter, session_store::SessionNumber(connection.value));
  } else {
    feeds_.at(filter).lock()->members.erase(connection);
  }
}

void LivePath::publish(const wire::Publication& publication, wire::ConnectionId origin,
                       wire::SessionStoreVersion after) {
  Envelope message{publication.message.topic, publication, origin, after};
  message.publication.message.topic = {};
  Encoder{unsent_}(message);
  unsent_.size() >= wire::kMaxBatchBytes ? send() : send_.request();
}

void LivePath::send() {
  if (unsent_.empty()) return;
  const wire::LiveBatch batch{namespace_name_, publisher_, ++sequence_,
                              Bytes(std::exchange(unsent_, {}))};
  if (!gateway_.send_live(batch)) dropped_ += wire::count_messages(batch.messages.view());
}

void LivePath::receive(Feed& feed, const Bytes& run) {
  for (Decoder decoder(run); !decoder.at_end();) {
    Envelope message;
    decoder(message);
    if (decoder.failed()) return;
    message.publication.message.topic = message.topic;
    feed.name.empty() ? give_to_all(message) : give_to_one(feed, message);
  }
}

void LivePath::give_to_all(const Envelope& message) {
  std::vector<std::pair<wire::ConnectionId, std::uint32_t>> matches;
  for (const auto* subscribers : index_.match(message.topic)) {
    for (const auto& [member, terms] : subscribers->members) {
      const wire::ConnectionId connection(member.value);
      if (!terms.no_local || connection != message.origin)
        matches.emplace_back(connection, terms.identifier);
    }
  }
  if (!std::ranges::is_sorted(matches)) std::ranges::sort(matches);
  // A connection gets one copy for all its subscriptions.
  std::vector<std::uint32_t> identifiers;
  for (auto next = matches.begin(); next != matches.end(); identifiers.clear()) {
    const wire::ConnectionId connection = next->first;
    for (; next != matches.end() && next->first == connection; ++next) {
      if (next->second != 0) identifiers.push_back(next->second);
    }
    deliver_(connection, message.publication, identifiers, message.after);
  }
}

void LivePath::give_to_one(Feed& feed, const Envelope& message) {
  for (std::size_t tries = feed.members.size(); tries > 0; --tries) {
    const auto next = feed.members.upper_bound(feed.last);
    const auto [connection, terms] = *(next != feed.members.end() ? next : feed.members.begin());
    feed.last = connection;
    const std::vector<std::uint32_t> identifiers(terms.identifier != 0 ? 1 : 0, terms.identifier);
    if (deliver_(connection, message.publication, identifiers, message.after)) return;
  }
}

}  // namespace weir::mqtt
