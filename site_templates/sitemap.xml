<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
{% for page in ("index.html", "method/index.html", "snapshots/index.html", "corrections/index.html") %}
<url><loc>{{ base_url }}{{ page }}</loc>{% if measured %}<lastmod>{{ measured }}</lastmod>{% endif %}</url>
{% endfor %}
{% for subject in subjects %}
<url><loc>{{ base_url }}{{ subject.path }}</loc>{% if subject.series %}<lastmod>{{ iso(subject.series[-1].last) }}</lastmod>{% endif %}</url>
{% endfor %}
</urlset>
