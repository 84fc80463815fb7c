// The algorithm is that of Attiya, Bar-Noy and Dolev. An operation asks a majority for the newest
// entry, and then has a majority store that entry or a newer one. Any two majorities overlap, so no
// later operation can miss it.

#include "kv.h"

#include <algorithm>
#include <map>
#include <sstream>
#include <tuple>
#include <vector>

#include "lines.h"

namespace kv {
namespace {

using namespace std::chrono_literals;
using weir::Completion;
using weir::ErrorCode;
using weir::Result;

struct Entry {
  std::uint64_t counter = 0;
  /// Random, so that two writes with one counter still have an order.
  std::uint64_t writer = 0;
  /// Begins with '=', so that an empty one is a word too.
  std::string value = "=";

  friend auto operator<=>(const Entry&, const Entry&) = default;
  friend std::istream& operator>>(std::istream& in, Entry& entry) {
    return in >> entry.counter >> entry.writer >> entry.value;
  }
  [[nodiscard]] std::string text() const {
    return std::to_string(counter) + ' ' + std::to_string(writer) + ' ' + value;
  }
};

/// The entries of one instance. Each save writes all of them to a new file, and renames that.
class Table {
 public:
  Table(const weir::ProcessContext& context, Version version)
      : context_(context), version_(version) {}

  void load(const weir::Callback& loaded) {
    context_.disk.read("data", 0, kMostBytes, [this, loaded](Result<weir::Bytes> bytes) {
      if (!bytes && bytes.error().code != ErrorCode::not_found) return context_.exit(bytes.error());
      std::istringstream in(std::string(bytes ? bytes->view() : ""));
      for (std::string key; in >> key;) in >> entries_[key];
      weir::sometimes(!entries_.empty(), "an instance recovers entries");
      loaded();
    });
  }

  [[nodiscard]] Entry find(const std::string& key) const {
    const auto found = entries_.find(key);
    return found == entries_.end() ? Entry() : found->second;
  }

  /// Calls `durable` once this entry, or a newer one, is on the disk.
  void store(const std::string& key, const Entry& entry, weir::Callback durable) {
    entries_[key] = std::max(find(key), entry);
    waiting_.push_back(std::move(durable));
    weir::sometimes(!saving_.empty(), "a store waits for an earlier save");
    if (saving_.empty()) save();
  }

 private:
  static constexpr std::size_t kMostBytes = std::size_t{16} << 20U;

  /// After a failed write or sync nothing is known of the file, so the process starts anew.
  Completion<void> then(weir::Callback next) {
    return [this, next = std::move(next)](const Result<void>& result) {
      result ? next() : context_.exit(result.error());
    };
  }

  void save() {
    saving_.swap(waiting_);
    std::string text;
    for (const auto& [key, entry] : entries_) text += key + ' ' + entry.text() + '\n';
    if (text.size() > kMostBytes) return context_.exit({ErrorCode::too_large, "the table is full"});
    weir::Disk& disk = context_.disk;
    const auto keep_name = then([this, &disk] {
      if (version_ == Version::first_try) return saved();
      disk.sync_directory(then([this] { saved(); }));
    });
    const auto rename = then([&disk, keep_name] { disk.rename("next", "data", keep_name); });
    const auto sync = then([&disk, rename] { disk.sync("next", rename); });
    disk.remove("next",
                then([&disk, text, sync] { disk.write("next", 0, weir::Bytes(text), sync); }));
  }

  void saved() {
    const std::vector<weir::Callback> durable = std::exchange(saving_, {});
    if (!waiting_.empty()) save();
    for (const weir::Callback& each : durable) each();
  }

  const weir::ProcessContext& context_;
  Version version_;
  std::map<std::string, Entry> entries_;
  /// The stores that the save under way covers, and those that need the next one.
  std::vector<weir::Callback> saving_;
  std::vector<weir::Callback> waiting_;
};

/// Serves `get KEY` and `put KEY VALUE` to clients, and `find KEY` and `store KEY ENTRY` to peers.
class Replica {
 public:
  Replica(const weir::ProcessContext& context, Version version)
      : context_(context), table_(context, version) {
    table_.load([this] { listen(); });
  }

 private:
  using Respond = std::function<void(const std::string&)>;

  void listen() {
    auto listener = context_.environment.network.listen(
        context_.address(),
        [this](std::unique_ptr<weir::Socket> socket) { accept(std::move(socket)); });
    if (!listener) return context_.exit(listener.error());
    listener_ = std::move(*listener);
    context_.log("ready on " + listener_->address());
  }

  void accept(std::unique_ptr<weir::Socket> socket) {
    const auto line = std::make_shared<std::weak_ptr<Line>>();
    *line = Line::open(context_.environment.clock, 5s, [this, line](Result<std::string> request) {
      if (!request) return;
      serve(*request, [line](const std::string& reply) {
        if (const auto open = line->lock()) open->send(reply);
      });
    });
    line->lock()->attach(std::move(socket));
  }

  void serve(const std::string& request, const Respond& respond) {
    std::istringstream in(request);
    std::string verb;
    std::string key;
    Entry entry;
    in >> verb >> key;
    if (verb == "find" && in) return respond(table_.find(key).text());
    if (verb == "store" && in >> entry)
      return table_.store(key, entry, [=] { respond(entry.text()); });
    if (verb == "get" && in) return operate(key, std::nullopt, respond);
    if (std::string value; verb == "put" && in >> value) return operate(key, value, respond);
    respond("refused: expected 'get KEY' or 'put KEY VALUE'");
  }

  void operate(const std::string& key, const std::optional<std::string>& value,
               const Respond& respond) {
    ask_majority("find " + key, [=, this](Result<Entry> newest) {
      if (!newest) return respond("refused: " + newest.error().message);
      if (value)
        newest = Entry{newest->counter + 1, context_.environment.random.next(), '=' + *value};
      // A read stores what it found too, or the next read could find something older.
      ask_majority("store " + key + ' ' + newest->text(), [=](const Result<Entry>& stored) {
        respond(!stored ? "unknown: " + stored.error().message : value ? "=" : stored->value);
      });
    });
  }

  /// Gives the newest entry among the first answers of a majority.
  void ask_majority(const std::string& request, const Completion<Entry>& done) {
    struct Poll {
      std::size_t answers = 0;
      std::size_t failures = 0;
      Entry newest;
    };
    const auto poll = std::make_shared<Poll>();
    const std::size_t all = context_.peers().size();
    const std::size_t majority = all / 2 + 1;
    for (const std::string& peer : context_.peers()) {
      call(context_.environment, peer, request, 500ms, [=](const Result<std::string>& reply) {
        Entry entry;
        if (std::istringstream(reply.value_or("")) >> entry) {
          poll->newest = std::max(poll->newest, entry);
          if (++poll->answers == majority) done(poll->newest);
        } else if (++poll->failures == all - majority + 1) {
          done(weir::fail(ErrorCode::unavailable, "no majority answered"));
        }
      });
    }
  }

  const weir::ProcessContext& context_;
  Table table_;
  std::unique_ptr<weir::Listener> listener_;
};

bool is_word(const std::string& text) {
  return !text.empty() && text.size() <= Line::kLongest / 4 &&
         std::ranges::all_of(text, [](unsigned char letter) { return letter > ' '; });
}

}  // namespace

weir::ProcessFactory replica(Version version) {
  return [version](const weir::ProcessContext& context) {
    return std::make_shared<Replica>(context, version);
  };
}

Result<std::string> request(weir::Environment environment, const std::string& address,
                            const std::string& key, const std::optional<std::string>& value) {
  if (!is_word(key) || !is_word(value.value_or(key)))
    return weir::fail(ErrorCode::invalid_argument, "keys and values are words of at most 16 KiB");
  const std::string line = value ? "put " + key + ' ' + *value : "get " + key;
  Result<std::string> reply = weir::await<std::string>(
      environment, [=](const Reply& done) { call(environment, address, line, 1500ms, done); });
  if (!reply) return reply;
  if (reply->starts_with('=')) return reply->substr(1);
  const bool refused = reply->starts_with("refused");
  return weir::fail(refused ? ErrorCode::unavailable : ErrorCode::unknown_outcome, *reply);
}

}  // namespace kv
