#include "bench/peers/weir.h"

#include <utility>

#include "bench/results.h"
#include "core/client/session.h"
#include "weir/connect.h"

namespace weir::bench {
namespace {

std::string_view payload_in(const Message& message) {
  return message.payload ? *message.payload : std::string_view();
}

class WeirCursor final : public Cursor {
 public:
  WeirCursor(Environment environment, const ClientOptions& options, Sink sink)
      : session_(environment, options), sink_(std::move(sink)) {}

  void read(std::size_t count, Callback done) override {
    end_ = end_ + count;
    fetch(std::move(done));
  }

 private:
  /// A fetch is bounded in bytes, so it may bring fewer or more than were asked for.
  void fetch(Callback done) {
    if (next_ >= end_) return done();
    session_.reader().fetch_views({.stream = "bench", .from = next_},
                                  [this, done = std::move(done)](Result<FetchedViews> page) {
                                    const FetchedViews fetched = must(std::move(page));
                                    if (fetched.messages.empty())
                                      throw std::runtime_error("Weir lacks messages");
                                    for (const StoredView& each : fetched.messages)
                                      sink_(each.message.payload.value_or(""));
                                    next_ = next_ + fetched.messages.size();
                                    fetch(done);
                                  });
  }

  client::Session session_;
  Sink sink_;
  Offset next_;
  Offset end_;
};

class WeirSubscriber final : public Interface {
 public:
  WeirSubscriber(Environment environment, const ClientOptions& options, Callback ready, Sink sink)
      : session_(environment, options), sink_(std::move(sink)) {
    session_.subscribers().open(
        {.filters = {"bench"}},
        [this, ready = std::move(ready)](Result<client::Subscribers::Opened> opened) {
          receive(must(std::move(opened)).id);
          ready();
        });
  }

 private:
  void receive(SubscriptionId id) {
    session_.subscribers().receive(id, test::kPatience,
                                   [this, id](Result<std::vector<Message>> got) {
                                     const std::vector<Message> messages = must(std::move(got));
                                     if (messages.empty())
                                       throw std::runtime_error("Weir delivers nothing");
                                     for (const Message& message : messages)
                                       sink_(payload_in(message));
                                     receive(id);
                                   });
  }

  client::Session session_;
  Sink sink_;
};

class WeirRelay final : public Relay {
 public:
  explicit WeirRelay(const std::filesystem::path& data) : node_(data) {}

  traffic::Dial publishers(Environment environment) override {
    return traffic::weir_publishers(environment, node_.options(), "bench");
  }
  std::unique_ptr<Interface> subscribe(Environment environment, Callback ready,
                                       Sink sink) override {
    return std::make_unique<WeirSubscriber>(environment, node_.options(), std::move(ready),
                                            std::move(sink));
  }

 private:
  Nodes node_;
};

}  // namespace

WeirStore::WeirStore(const std::filesystem::path& data, std::size_t nodes, test::Words flags)
    : nodes_(data, nodes, std::move(flags)) {
  must(connect(nodes_.options()).create_stream({.name = "bench", .bindings = {"bench"}}));
  length();  // Waits for a leader.
}

traffic::Dial WeirStore::publishers(Environment environment) {
  return traffic::weir_publishers(environment, nodes_.options(), "bench");
}

std::unique_ptr<Cursor> WeirStore::cursor(Environment environment, Sink sink) {
  return std::make_unique<WeirCursor>(environment, nodes_.options(), std::move(sink));
}

std::uint64_t WeirStore::length() {
  return must(connect(nodes_.options()).offsets("bench", 0)).next.value;
}

std::unique_ptr<Relay> start_weir_relay(const std::filesystem::path& data) {
  return std::make_unique<WeirRelay>(data);
}

}  // namespace weir::bench
