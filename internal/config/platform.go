package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// platforms are those of on-cloud-platform, in the order in which Spring Boot looks for them.
var platforms = []string{"cloud-foundry", "heroku", "sap", "nomad", "kubernetes", "azure-app-service", "aws-ecs", "none"}

func (r *reader) findPlatform() string {
	return cmp.Or(r.setting(platformKey), platforms[slices.IndexFunc(platforms, r.runsOn)])
}

func (r *reader) runsOn(platform string) bool {
	set := func(names ...string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { _, found := r.variables[name]; return !found })
	}
	switch platform {
	case "cloud-foundry":
		return set("VCAP_APPLICATION") || set("VCAP_SERVICES")
	case "heroku":
		return set("DYNO")
	case "sap":
		return set("HC_LANDSCAPE")
	case "nomad":
		return set("NOMAD_ALLOC_ID")
	case "kubernetes":
		for name := range r.variables {
			if service, found := strings.CutSuffix(name, "_SERVICE_HOST"); found && set(service+"_SERVICE_PORT") {
				return true
			}
		}
		return false
	case "azure-app-service":
		return set("WEBSITE_SITE_NAME", "WEBSITE_INSTANCE_ID", "WEBSITE_RESOURCE_GROUP", "WEBSITE_SKU")
	case "aws-ecs":
		return strings.HasPrefix(r.variables["AWS_EXECUTION_ENV"], "AWS_ECS")
	}
	return true
}

// onPlatform is also true if it gives an error.
func (r *reader) onPlatform(p *part) (bool, error) {
	v := p.controls[onPlatformKey]
	text, err := r.resolve(v, false)
	if text = strings.TrimSpace(text); err != nil || text == "" {
		return true, err
	}
	if bySquashed(platforms)[squash(text)] == "" {
		return true, fmt.Errorf("%s is %.40q; it must be one of %s", v.origin, text, strings.Join(platforms, ", "))
	}
	return squash(text) == squash(r.platform), nil
}
