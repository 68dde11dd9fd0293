"""Asks a model one question. Only its environment sends it through Fleetward."""

import sys

from openai import OpenAI

messages = [{"role": "user", "content": sys.argv[1]}]
answer = OpenAI().chat.completions.create(model="gpt-4o-mini", messages=messages)
print(answer.choices[0].message.content)
