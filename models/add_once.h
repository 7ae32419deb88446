// models/add_once.h: keeps a short list free of repeats, in the order of arrival.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

namespace planverify {

template <class Item, class Value>
void addOnce(std::vector<Item>& list, Value&& value) {
  if (std::find(list.begin(), list.end(), value) == list.end()) list.emplace_back(std::forward<Value>(value));
}

}  // namespace planverify
