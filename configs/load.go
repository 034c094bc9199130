package configs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

// Load reads the settings. flags maps keys, such as "http.port", to the flags
// that set them. An error names the file, variable or flag, the key and the cause.
func Load(paths Paths, flags map[string]*pflag.Flag) (*Config, error) {
	if err := checkEnvironment(); err != nil {
		return nil, err
	}
	layers := viper.New()
	layers.SetDefault("mode", "inspect")
	layers.SetDefault("session_idle", 20*time.Minute)
	layers.SetDefault("keep_output", "7d")
	layers.SetDefault("elicitation", true)
	if err := mergeFiles(layers, paths); err != nil {
		return nil, err
	}
	for _, s := range settings() {
		layers.MustBindEnv(append([]string{s.key}, s.variables...)...)
	}
	for key, flag := range flags {
		if err := layers.BindPFlag(key, flag); err != nil {
			return nil, err
		}
	}

	config := &Config{Paths: paths}
	err := layers.Unmarshal(config, func(c *mapstructure.DecoderConfig) {
		c.TagName = "key"
		c.DecodeHook = parser{paths: paths}.parseText
	})
	if bad, ok := errors.AsType[*mapstructure.DecodeError](err); ok {
		return nil, fmt.Errorf("%s: %w", source(bad.Name(), flags), bad.Unwrap())
	}
	if err != nil {
		return nil, err
	}
	config.Workspace, err = paths.workspace(config.Workspace)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source("workspace", flags), err)
	}
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", paths.File, err)
	}
	return config, nil
}

func mergeFiles(layers *viper.Viper, paths Paths) error {
	p := parser{paths: paths, dir: filepath.Dir(paths.File)}
	err := merge(layers, paths.File, p.parseFile)
	if errors.Is(err, fs.ErrNotExist) {
		err = checkAbsent(paths)
	}
	if err != nil {
		return err
	}
	// Python's virtual environments are often a directory named .env.
	if info, err := os.Stat(paths.DotEnv); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return nil
	}
	return merge(layers, paths.DotEnv, p.parseDotEnv)
}

func merge(layers *viper.Viper, path string, parse func([]byte) (map[string]any, error)) error {
	data, err := readBounded(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	tree, err := parse(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return layers.MergeConfigMap(tree)
}

// checkAbsent refuses to go on without a file that the operator counts on: the
// defaults would drop its rules and its list of hosts.
func checkAbsent(paths Paths) error {
	if paths.chosen {
		return fmt.Errorf("%s does not exist; check --config and %s", paths.File, fileVariable)
	}
	if _, err := os.Lstat(paths.File); err == nil {
		return fmt.Errorf("%s is a link to a file that does not exist; repair or remove it", paths.File)
	}
	misnamed := strings.TrimSuffix(paths.File, ".yaml") + ".yml"
	if _, err := os.Stat(misnamed); err == nil {
		return fmt.Errorf("%s would not be read; rename it to config.yaml", misnamed)
	}
	return nil
}

// parseText is the decoding hook for flags and variables. What came from a file
// has been parsed already.
func (p parser) parseText(_, to reflect.Type, value any) (any, error) {
	if text, ok := value.(string); ok {
		return p.parse(to, text)
	}
	return value, nil
}

// source names a key by the flag or variable that set it, if one did.
func source(key string, flags map[string]*pflag.Flag) string {
	if flag := flags[key]; flag != nil && flag.Changed {
		return "--" + flag.Name
	}
	for _, variable := range settingOf(key).variables {
		if os.Getenv(variable) != "" {
			return variable
		}
	}
	return key
}
