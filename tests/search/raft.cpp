#include "tests/search/raft.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

#include "examples/replicated-kv/lines.h"
#include "tests/search/raft_state.h"

namespace raft {
namespace {

using namespace std::chrono_literals;
using weir::sometimes;

constexpr weir::Duration kHeartbeat = 100ms;
constexpr weir::Duration kElectionTimeout = 300ms;
constexpr weir::Duration kCallTimeout = 2s;
constexpr Index kEntriesInAnAppend = 2;
constexpr Index kStepBack = 3;
constexpr Index kEntriesInTheLog = 8;

class Replica {
 public:
  Replica(const weir::ProcessContext& context, Bug bug, Witness witness)
      : context_(context), bug_(bug), witness_(std::move(witness)), state_(context) {
    state_.load([this] { start(); });
  }

 private:
  enum class Role : std::uint8_t { follower, candidate, leader };
  using Respond = std::function<void(const std::string&)>;
  struct Progress {
    Index next = 0;
    Index match = 0;
  };
  struct Waiter {
    Term term = 0;
    Respond respond;
  };

  [[nodiscard]] int self() const { return static_cast<int>(context_.index); }
  [[nodiscard]] int size() const { return static_cast<int>(context_.peers().size()); }
  [[nodiscard]] bool leads(Term term) const { return role_ == Role::leader && state_.term == term; }

  void start() {
    sometimes(!state_.log.empty(), "an instance recovers entries");
    if (bug_ == Bug::compacted_vote && state_.snapshot.index > 0 && state_.log.size() < 2)
      state_.vote = State::kNobody;
    applied_ = state_.snapshot;
    auto listener = context_.environment.network.listen(
        context_.address(),
        [this](std::unique_ptr<weir::Socket> socket) { accept(std::move(socket)); });
    if (!listener) return context_.exit(listener.error());
    listener_ = std::move(*listener);
    restart_timer();
  }

  void accept(std::unique_ptr<weir::Socket> socket) {
    const auto open = std::make_shared<std::weak_ptr<kv::Line>>();
    *open = kv::Line::open(context_.environment.clock, 5s, [this, open](const auto& request) {
      if (!request) return;
      serve(*request, [open](const std::string& reply) {
        if (const auto still = open->lock()) still->send(reply);
      });
    });
    open->lock()->attach(std::move(socket));
  }

  void serve(const std::string& request, const Respond& respond) {
    std::istringstream in(request);
    std::string verb;
    Entry entry{state_.term};
    in >> verb;
    if (verb == "get" && in >> entry.key) return read(entry.key, respond);
    if (verb == "put" && in >> entry.key >> entry.value) return write(entry, respond);
    Term term = 0;
    in >> term;
    learn_of(term);
    if (sometimes(term < state_.term, "a request is of an earlier term")) return answer(0, respond);
    if (verb == "vote") return answer(consider(in) ? 1 : 0, respond);
    if (verb == "check") return answer(1, respond);
    role_ = Role::follower;
    if (bug_ == Bug::cleared_vote) state_.vote = State::kNobody;
    restart_timer();
    verb == "append" ? append(in, respond) : install(in, respond);
  }

  void answer(Index value, const Respond& respond) {
    state_.save([respond, text = line(state_.term, value)] { respond(text); });
  }

  /// `heard` gets the number that the peer answers with, unless the peer is in a later term.
  void ask(int peer, const std::string& request, const std::function<void(Index)>& heard) {
    kv::call(context_.environment, context_.peers().at(peer), request, kCallTimeout,
             [this, heard, asked = state_.term](const weir::Result<std::string>& reply) {
               Term term = 0;
               Index value = 0;
               if (!(std::istringstream(reply.value_or("")) >> term >> value)) return;
               learn_of(term);
               sometimes(asked < state_.term, "a reply is of an earlier term");
               if (term == asked) heard(value);
             });
  }

  void learn_of(Term term) {
    if (term <= state_.term) return;
    sometimes(role_ == Role::leader, "a leader steps down");
    state_.term = term;
    state_.vote = State::kNobody;
    if (std::exchange(role_, Role::follower) == Role::leader) restart_timer();
  }

  void restart_timer() {
    weir::Clock& clock = context_.environment.clock;
    const weir::Duration jitter(context_.environment.random.next() % kElectionTimeout.count());
    clock.cancel(timer_);
    timer_ = clock.deferrable(role_ == Role::leader ? kHeartbeat : kElectionTimeout + jitter,
                              [this] { role_ == Role::leader ? replicate() : campaign(); });
  }

  void campaign() {
    sometimes(role_ == Role::candidate, "an election fails");
    role_ = Role::candidate;
    state_.vote = self();
    votes_ = 1;
    restart_timer();
    state_.save([this, term = ++state_.term] {
      const Index last = state_.last();
      for (int peer = 0; peer < size() && term == state_.term; ++peer) {
        if (peer == self()) continue;
        ask(peer, line("vote", term, self(), state_.term_at(last), last), [=, this](Index granted) {
          const bool current =
              term == state_.term || (bug_ == Bug::former_leader_late_vote && reigns_ > 0);
          if (granted == 1 && current && role_ == Role::candidate && 2 * ++votes_ > size()) lead();
        });
      }
    });
  }

  bool consider(std::istream& in) {
    int candidate = 0;
    std::pair<Term, Index> theirs;
    in >> candidate >> theirs.first >> theirs.second;
    std::pair ours(state_.term_at(state_.last()), state_.last());
    if (state_.log.empty() && installed_ && bug_ == Bug::installed_log_votes) ours = {};
    const bool by_length = (bug_ == Bug::replaced_log_votes && replaced_) ||
                           (bug_ == Bug::former_leader_votes && reigns_ > 1);
    const bool behind = by_length ? theirs.second < ours.second : theirs < ours;
    if (sometimes(behind, "a candidate's log is behind")) return false;
    const bool taken = state_.vote != State::kNobody && state_.vote != candidate;
    if (sometimes(taken, "a vote is taken")) return false;
    state_.vote = candidate;
    restart_timer();
    return true;
  }

  void lead() {
    sometimes(state_.term > 1, "a later term has a leader");
    sometimes(applied_.index < state_.last(), "a new leader has uncommitted entries");
    witness_(line("the leader of term", state_.term), line(self()));
    role_ = Role::leader;
    ++reigns_;
    progress_.assign(context_.peers().size(), {state_.last() + 1});
    propose({state_.term});
  }

  void propose(const Entry& entry) {
    state_.log.push_back(entry);
    state_.save([this, term = state_.term, last = state_.last()] {
      if (leads(term)) matched(self(), last);
    });
    replicate();
  }

  void replicate() {
    restart_timer();
    for (int peer = 0; peer < size(); ++peer) {
      if (peer != self()) send_entries(peer);
    }
  }

  void send_entries(int peer) {
    const Index before = progress_.at(peer).next - 1;
    std::string request = line("install", state_.term) + state_.snapshot.text();
    Index last = state_.snapshot.index;
    if (!sometimes(before < last, "a follower needs a snapshot")) {
      last = std::min(state_.last(), before + kEntriesInAnAppend);
      request = line("append", state_.term, before, state_.term_at(before), applied_.index);
      for (Index index = before + 1; index <= last; ++index) request += state_.at(index).text();
    }
    ask(peer, request, [=, this, term = state_.term](Index accepted) {
      if (!leads(term)) return;
      Progress& progress = progress_.at(peer);
      const Index next = progress.next;
      if (accepted == 1) {
        matched(peer, last);
      } else if (before + 1 == next) {
        progress.next = std::max(before - std::min(before, kStepBack), progress.match) + 1;
      }
      if (progress.next != next && progress.next <= state_.last()) send_entries(peer);
    });
  }

  void matched(int peer, Index index) {
    Progress& progress = progress_.at(peer);
    progress.match = std::max(progress.match, index);
    progress.next = std::max(progress.next, index + 1);
    std::vector<Progress> all = progress_;
    std::ranges::sort(all, {}, &Progress::match);
    const Index on_most = all[(all.size() - 1) / 2].match;
    if (on_most <= applied_.index) return;
    const bool old = sometimes(state_.term_at(on_most) < state_.term, "an old entry is replicated");
    if (!old || bug_ == Bug::old_term_commit) commit(on_most);
  }

  void append(std::istream& in, const Respond& respond) {
    Index index = 0;
    Term term = 0;
    Index committed = 0;
    in >> index >> term >> committed;
    const bool fits =
        index < state_.snapshot.index || (index <= state_.last() && state_.term_at(index) == term);
    if (sometimes(!fits, "an append does not fit")) return answer(0, respond);
    bool replaces = false;
    for (Entry entry; in >> entry;) {
      if (++index <= state_.snapshot.index) continue;
      if (index <= state_.last() && state_.term_at(index) == entry.term) continue;
      replaces = sometimes(index <= state_.last(), "a follower replaces entries") || replaces;
      state_.cut_after(index - 1);
      state_.log.push_back(entry);
    }
    if (sometimes(index < state_.last(), "a follower has more than it was sent")) {
      if (bug_ == Bug::late_append) state_.cut_after(std::max(index, applied_.index));
    }
    replaced_ = replaced_ || replaces;
    const bool eager = bug_ == Bug::installed_eager_commit && installed_;
    commit(std::min(committed, eager ? state_.last() : index));
    if (replaces && bug_ == Bug::unsynced_replacement) return respond(line(state_.term, 1));
    answer(1, respond);
  }

  void install(std::istream& in, const Respond& respond) {
    Snapshot snapshot;
    in >> snapshot;
    if (sometimes(snapshot.index > applied_.index, "a follower installs a snapshot")) {
      applied_ = snapshot;
      installed_ = true;
      state_.replace_start(std::move(snapshot));
    } else if (bug_ == Bug::late_snapshot) {
      applied_ = state_.snapshot = snapshot;
      state_.log.clear();
    }
    answer(1, respond);
  }

  void commit(Index index) {
    while (applied_.index < index) {
      const Entry& entry = state_.at(++applied_.index);
      witness_(line("entry", applied_.index), entry.text());
      applied_.term = entry.term;
      applied_.values[entry.key] = entry.value;
      const auto waiter = waiters_.extract(applied_.index);
      if (!waiter) continue;
      const bool lost = sometimes(waiter.mapped().term != entry.term, "a write is replaced");
      waiter.mapped().respond(
          lost && !(bug_ == Bug::installed_replaced_entry && installed_) ? "unknown" : "=");
    }
    if (applied_.index >= state_.snapshot.index + kEntriesInTheLog) state_.replace_start(applied_);
  }

  void write(const Entry& entry, const Respond& respond) {
    if (role_ != Role::leader) return respond("refused");
    waiters_[state_.last() + 1] = {state_.term, respond};
    propose(entry);
  }

  void read(const std::string& key, const Respond& respond) {
    if (role_ != Role::leader) return respond("refused");
    const bool early = sometimes(applied_.term < state_.term, "a read comes to a new leader");
    const bool trusts = (bug_ == Bug::returned_leader_reads && reigns_ > 1) ||
                        (bug_ == Bug::installed_leader_reads && installed_);
    if (early && !trusts) return respond("refused");
    const auto found = applied_.values.find(key);
    const std::string value = "=" + (found == applied_.values.end() ? "" : found->second);
    const auto confirmed = std::make_shared<int>(1);
    for (int peer = 0; peer < size(); ++peer) {
      if (peer == self()) continue;
      ask(peer, line("check", state_.term), [=, this](Index /*yes*/) {
        if (++*confirmed == size() / 2 + 1) respond(value);
      });
    }
  }

  const weir::ProcessContext& context_;
  Bug bug_;
  Witness witness_;
  State state_;
  /// The values as of the last entry that is known to be committed.
  Snapshot applied_;
  Role role_ = Role::follower;
  int votes_ = 0;
  /// Since its start: how often it has led, and whether it has been sent a snapshot, or had entries
  /// replaced.
  int reigns_ = 0;
  bool installed_ = false;
  bool replaced_ = false;
  std::vector<Progress> progress_;
  std::map<Index, Waiter> waiters_;
  weir::TimerId timer_;
  std::unique_ptr<weir::Listener> listener_;
};

}  // namespace

weir::ProcessFactory replica(Bug bug, const Witness& witness) {
  return [=](const weir::ProcessContext& context) {
    return std::make_shared<Replica>(context, bug, witness);
  };
}

}  // namespace raft
