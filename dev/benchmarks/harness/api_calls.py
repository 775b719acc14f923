"""The calls that the API server has answered, from its own metrics."""

from collections import Counter

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from muster.kube import load_config

_SERIES = "apiserver_request_total"


async def api_calls(http: aiohttp.ClientSession) -> Counter[str]:
    """The keys read like "PATCH pods/status 200"."""
    config = load_config()
    headers, tls = config.credentials.headers, config.credentials.tls
    async with http.get(f"{config.server}/metrics", headers=headers, ssl=tls, raise_for_status=True) as reply:
        # Parsing the many other series would take seconds.
        text = "\n".join(line for line in (await reply.text()).splitlines() if line.startswith(_SERIES))
    calls: Counter[str] = Counter()
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            labels = sample.labels
            if labels["resource"]:
                target = "/".join(filter(None, [labels["resource"], labels["subresource"]]))
                calls[f"{labels['verb']} {target} {labels['code']}"] += int(sample.value)
    return calls
