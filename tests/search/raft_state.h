#pragma once

// What an instance of the store keeps on its disk.

#include <weir/process.h>

#include <cstdint>
#include <map>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace raft {

using Term = std::uint64_t;
using Index = std::uint64_t;

/// Words, each with a blank after it.
std::string line(const auto&... words) {
  std::ostringstream out;
  ((out << words << ' '), ...);
  return std::move(out).str();
}

struct Entry {
  Term term = 0;
  std::string key = "-";
  std::string value = "-";

  [[nodiscard]] std::string text() const { return line(term, key, value); }
  friend std::istream& operator>>(std::istream& in, Entry& entry) {
    return in >> entry.term >> entry.key >> entry.value;
  }
};

struct Snapshot {
  Index index = 0;
  Term term = 0;
  std::map<std::string, std::string> values;

  [[nodiscard]] std::string text() const {
    std::string all = line(index, term, values.size());
    for (const auto& [key, value] : values) all += line(key, value);
    return all;
  }
  friend std::istream& operator>>(std::istream& in, Snapshot& snapshot) {
    std::size_t count = 0;
    in >> snapshot.index >> snapshot.term >> count;
    for (std::string key; count-- > 0 && in >> key;) in >> snapshot.values[key];
    return in;
  }
};

/// Each save writes all of it to a new file, and renames that.
class State {
 public:
  static constexpr int kNobody = -1;

  explicit State(const weir::ProcessContext& context) : context_(context) {}

  void load(const weir::Callback& loaded) {
    context_.disk.read("state", 0, kMostBytes, [this, loaded](weir::Result<weir::Bytes> bytes) {
      if (!bytes && bytes.error().code != weir::ErrorCode::not_found)
        return context_.exit(bytes.error());
      if (bytes) {
        std::istringstream in{std::string(bytes->view())};
        in >> term >> vote >> snapshot;
        for (Entry entry; in >> entry;) log.push_back(entry);
      }
      loaded();
    });
  }

  /// Calls `durable` once the state, as it is now, is on the disk.
  void save(weir::Callback durable) {
    if (saving_.empty() && text() == saved_) return durable();
    waiting_.push_back(std::move(durable));
    if (saving_.empty()) write();
  }

  [[nodiscard]] Index last() const { return snapshot.index + log.size(); }
  [[nodiscard]] const Entry& at(Index index) const { return log.at(index - snapshot.index - 1); }
  [[nodiscard]] Term term_at(Index index) const {
    return index == snapshot.index ? snapshot.term : at(index).term;
  }
  void cut_after(Index index) { log.resize(index - snapshot.index); }
  /// Keeps the entries that follow it, if the log leads up to it.
  void replace_start(Snapshot newer) {
    const bool fits = newer.index <= last() && term_at(newer.index) == newer.term;
    const auto covered = static_cast<std::ptrdiff_t>(newer.index - snapshot.index);
    log.erase(log.begin(), fits ? log.begin() + covered : log.end());
    snapshot = std::move(newer);
  }

  Term term = 0;
  int vote = kNobody;
  Snapshot snapshot;
  std::vector<Entry> log;

 private:
  static constexpr std::size_t kMostBytes = std::size_t{1} << 20U;

  [[nodiscard]] std::string text() const {
    std::string all = line(term, vote) + snapshot.text();
    for (const Entry& entry : log) all += entry.text();
    return all;
  }

  weir::Completion<void> then(weir::Callback next) {
    return [this, next = std::move(next)](const weir::Result<void>& result) {
      result ? next() : context_.exit(result.error());
    };
  }

  void write() {
    saving_.swap(waiting_);
    saved_ = text();
    weir::Disk& disk = context_.disk;
    const auto keep_name = then([this, &disk] { disk.sync_directory(then([this] { wrote(); })); });
    const auto rename = then([&disk, keep_name] { disk.rename("next", "state", keep_name); });
    const auto sync = then([&disk, rename] { disk.sync("next", rename); });
    disk.remove("next",
                then([this, &disk, sync] { disk.write("next", 0, weir::Bytes(saved_), sync); }));
  }

  void wrote() {
    const std::vector<weir::Callback> durable = std::exchange(saving_, {});
    if (!waiting_.empty()) write();
    for (const weir::Callback& each : durable) each();
  }

  const weir::ProcessContext& context_;
  std::string saved_;
  std::vector<weir::Callback> saving_;
  std::vector<weir::Callback> waiting_;
};

}  // namespace raft
