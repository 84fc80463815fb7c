#include "tests/chaos/nemesis.h"

#include <array>
#include <numeric>
#include <thread>
#include <utility>

namespace weir::chaos {

using namespace std::chrono_literals;

template <class T>
std::vector<T> Nemesis::shuffled(std::vector<T> items) {
  for (std::size_t left = items.size(); left > 1; --left) {
    std::swap(items[left - 1], items[rng_.below(left)]);
  }
  return items;
}

void Nemesis::run(Duration span) {
  const auto end = std::chrono::steady_clock::now() + span;
  const std::vector all{Fault::kill,   Fault::kill,    Fault::kill_all, Fault::pause,
                        Fault::pause,  Fault::isolate, Fault::split,    Fault::deafen,
                        Fault::unplug, Fault::damage};
  std::vector<Fault> deck = shuffled(all);
  for (std::size_t dealt = 0; dealt < all.size() || std::chrono::steady_clock::now() < end;) {
    std::this_thread::sleep_for(rng_.between(300ms, 2s));
    bool damaged = false;
    for (int together = rng_.percent(35) ? 2 : 1; together > 0; --together, ++dealt) {
      if (deck.empty()) deck = shuffled(all);
      const bool again = deck.back() == Fault::damage && std::exchange(damaged, true);
      strike(again ? Fault::kill : deck.back());
      deck.pop_back();
      // Some end before an election begins, and some outlast the links' timeouts.
      std::this_thread::sleep_for(rng_.between(100ms, rng_.percent(25) ? 7s : 2s));
    }
    dropped_packets_ += network_.heal();
    cluster_.revive();
    // Only a minority may be damaged at a time.
    const auto repaired = [this] {
      cluster_.revive();
      return cluster_.whole();
    };
    if (!test::eventually(repaired)) throw std::runtime_error("a damaged node was not repaired");
  }
}

void Nemesis::separate(const std::vector<Host>& some, const std::vector<Host>& others) const {
  for (const Host node : some) network_.deafen(node, others);
  for (const Host node : others) network_.deafen(node, some);
}

void Nemesis::strike(Fault fault) {
  constexpr std::array kNames{"kill",  "kill-all", "pause",  "isolate",
                              "split", "deafen",   "unplug", "damage"};
  ++counts_[kNames.at(static_cast<std::size_t>(fault))];
  std::vector<Host> nodes(kNodes);
  std::iota(nodes.begin(), nodes.end(), 1);
  nodes = shuffled(nodes);
  const Host victim = nodes.front();
  const std::vector<Host> rest(nodes.begin() + 1, nodes.end());
  switch (fault) {
    case Fault::kill:
      return cluster_.kill(victim);
    case Fault::kill_all:
      for (const Host node : nodes) cluster_.kill(node);
      return;
    case Fault::pause:
      return cluster_.pause(victim);
    case Fault::isolate:  // Clients still reach it.
      return separate({victim}, rest);
    case Fault::split:
      return separate({nodes.begin(), nodes.begin() + 2}, {nodes.begin() + 2, nodes.end()});
    case Fault::deafen:  // What it has queued still goes out.
      return network_.deafen(victim, {rest.begin(), rest.begin() + 2});
    case Fault::damage:
      return cluster_.damage(victim, rng_);
    case Fault::unplug:
      network_.deafen(victim, {kClients});
      return separate({victim}, rest);
  }
}

}  // namespace weir::chaos
