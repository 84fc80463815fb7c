#include "sim/plan/generate/vocabulary.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "sim/plan/generate/draw.h"

namespace weir::sim {
namespace {

using Levels = std::vector<std::string>;

Levels levels_of(const std::string& topic) {
  Levels levels;
  for (const auto& level : std::views::split(topic, '/'))
    levels.emplace_back(level.begin(), level.end());
  return levels;
}

std::string joined(const Levels& levels) { return fmt::format("{}", fmt::join(levels, "/")); }

/// What tells a word from one that it begins with. Some sort before '/', and some after it.
std::string draw_suffix() {
  return draw::one_of<std::string>({"a", "0", ".", ".a", "-", "_", " a", "!", "$", "~", "\u00e9",
                                    "\U0001F30A", std::string(40, 'z')});
}

/// Gives each word another, which mostly begins with one that was given before.
class Renaming {
 public:
  const std::string& operator()(const std::string& word) {
    const auto [place, added] = words_.try_emplace(word, word);
    if (!added || word.empty() || word == "+" || word == "#" || word.starts_with('$'))
      return place->second;
    constexpr std::size_t kLongestStem = 50;
    do {
      std::string stem = given_.empty() || draw::percent(20)
                             ? draw::one_of<std::string>({"a", "A", "0", "default"})
                             : draw::one_of(given_);
      if (stem.size() > kLongestStem) stem = "a";
      place->second = std::ranges::count(given_, stem) == 0 ? stem : stem + draw_suffix();
    } while (std::ranges::count(given_, place->second) > 0);
    given_.push_back(place->second);
    return place->second;
  }

  void rename_levels(std::vector<std::string>& topics) {
    for (std::string& topic : topics) {
      Levels levels = levels_of(topic);
      for (std::string& level : levels) level = (*this)(level);
      topic = joined(levels);
    }
  }

 private:
  std::map<std::string, std::string> words_;
  std::vector<std::string> given_;
};

/// A level more, fewer, empty or longer.
std::string draw_near_topic(const std::string& topic) {
  Levels levels = levels_of(topic);
  const std::uint64_t change = draw::below(5);
  if (change == 0) levels.emplace_back();
  if (change == 1) levels.push_back(levels.front());
  if (change == 2 && levels.size() > 1) levels.pop_back();
  if (change == 3) levels.insert(levels.begin() + 1, "");
  if (change == 4) levels.back() += draw_suffix();
  return joined(levels);
}

/// Its first level stays, so that it takes nothing from the front ends' own topics.
std::string draw_filter_for(const std::string& topic) {
  Levels levels = levels_of(topic);
  for (std::string& level : levels | std::views::drop(1)) {
    if (draw::percent(35)) level = "+";
  }
  if (draw::percent(40)) {
    levels.resize(1 + draw::below(levels.size()));
    levels.emplace_back("#");
  }
  return joined(levels);
}

void add_new(std::vector<std::string>& list, std::string item) {
  if (std::ranges::count(list, item) == 0) list.push_back(std::move(item));
}

void add_neighbours(Recipe& recipe) {
  if (recipe.topics.empty()) return;
  for (auto left = draw::within({1, 3}); left > 0; --left)
    add_new(recipe.topics, draw_near_topic(draw::one_of(recipe.topics)));
  for (auto left = draw::within({1, 4}); left > 0 && !recipe.filters.empty(); --left)
    add_new(recipe.filters, draw_filter_for(draw::one_of(recipe.topics)));
  for (DestinationSpec& stream : recipe.streams) {
    if (draw::percent(40)) add_new(stream.bindings, draw_filter_for(draw::one_of(recipe.topics)));
  }
}

void mirror(Recipe& recipe) {
  const auto is_second = [](const DestinationSpec& each) {
    return each.namespace_name != kStateNamespace;
  };
  std::uint32_t percent = 0;
  for (std::vector<DestinationSpec>* list : {&recipe.queues, &recipe.streams}) {
    for (const DestinationSpec& each : *list)
      percent = std::max(percent, is_second(each) ? each.percent : 0);
    std::erase_if(*list, is_second);
  }
  if (!draw::percent(percent)) return;
  const std::string second = draw::percent(70)
                                 ? kStateNamespace + draw_suffix()
                                 : draw::one_of<std::string>({"Default", "defaul", "d"});
  for (std::vector<DestinationSpec>* list : {&recipe.queues, &recipe.streams}) {
    for (DestinationSpec twin : std::vector(*list)) {
      twin.namespace_name = second;
      list->push_back(std::move(twin));
    }
  }
}

}  // namespace

void draw_vocabulary(Recipe& recipe) {
  Renaming rename;
  for (std::vector<DestinationSpec>* list : {&recipe.queues, &recipe.streams}) {
    for (DestinationSpec& each : *list) {
      each.name = rename(each.name);
      rename.rename_levels(each.bindings);
    }
  }
  for (StateSpec& state : recipe.states) state.name = rename(state.name);
  for (ConsumerSpec& consumer : recipe.consumers) consumer.name = rename(consumer.name);
  rename.rename_levels(recipe.topics);
  rename.rename_levels(recipe.filters);
  add_neighbours(recipe);
  mirror(recipe);
}

}  // namespace weir::sim
