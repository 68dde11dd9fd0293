// Loaded before an example, so that the models it names are scripted and none is called.

import { MockProviderV4 } from "ai/test";

import { scripted } from "./scripted.js";

globalThis.AI_SDK_DEFAULT_PROVIDER = Object.assign(new MockProviderV4(), {
  languageModel: (id: string) =>
    scripted((call) => (call === 0 ? [["lookup", { order: 7 }]] : "Order 7 is paid."), id),
});
