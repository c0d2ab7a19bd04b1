<?xml version="1.0" encoding="UTF-8"?>
{% set base = base_url or "" %}
<feed xmlns="http://www.w3.org/2005/Atom" xml:lang="{{ t.code }}">
<id>{{ feed.feed_id(site.url, "feed") }}</id>
<title>{{ site.title }}{% if simulated %} ({{ t("page.simulated_tag") }}){% endif %}</title>
<subtitle>{{ t("drift.lede") }}</subtitle>
<updated>{{ iso(news[0].time) if news else "2000-01-01T00:00:00Z" }}</updated>
<author><name>{{ site.publisher or site.title }}</name></author>
<link rel="self" href="{{ base }}feed.xml"/>
<link href="{{ base }}quarters/index.html"/>
{% for one in news %}
<entry>
<id>{{ feed.feed_id(site.url, one.key) }}</id>
<title>{{ one.title }}</title>
<updated>{{ iso(one.time) }}</updated>
<link href="{{ base }}{{ one.page }}"/>
<summary>{{ one.text }}</summary>
</entry>
{% endfor %}
</feed>
